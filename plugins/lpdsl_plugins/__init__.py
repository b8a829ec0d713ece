"""The plugins that ship with lpdsl. Each uses the public API alone, as a third party would."""

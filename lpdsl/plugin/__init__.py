"""The plugin host: finds builders, transforms, methods and commands, and runs a problem through them."""

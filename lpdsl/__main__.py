from lpdsl.cli import run

run()

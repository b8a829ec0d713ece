from lpdsl.cli import main

main(prog_name="lpdsl")

from tabfill.cli.app import main

main()

from erbench.cli import main

main()

from tridic.cli import main

main()

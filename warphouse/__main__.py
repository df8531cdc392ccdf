from warphouse._cli import main

main()

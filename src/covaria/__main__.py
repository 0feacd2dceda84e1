from covaria.cli import main

main()

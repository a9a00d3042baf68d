from streamgauge_services.cli import main

main()

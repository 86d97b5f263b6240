from softedge_service.cli import main

main()

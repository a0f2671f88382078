from napari_tas.cli.app import main

main()

"""The command, for the tests that look at no figure: drawing them takes seconds."""

from seedsweep.cli.main import main

if __name__ == "__main__":
    from seedsweep.report import plots

    plots.render = lambda *_, **__: []
    main()

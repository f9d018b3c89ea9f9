"""The config's `paper` section: the rows that `replot` draws as PDF."""

from cellbench.config.settings import Settings, ZeroOrMore


class PaperSettings(Settings):
    """An empty list stands for all."""

    families: ZeroOrMore[str] = ()
    implementations: ZeroOrMore[str] = ()
    recipes: ZeroOrMore[str] = ()

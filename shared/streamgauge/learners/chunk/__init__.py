"""Ensembles that train or evaluate their members on chunks of the stream."""

RECIPES: dict[str, str] = {
    "sea-ensemble": f"{__name__}.sea:SeaEnsembleConfig",
    "awe": f"{__name__}.awe:AweConfig",
    "aue2": f"{__name__}.accuracy_updated:Aue2Config",
    "oaue": f"{__name__}.accuracy_updated:OaueConfig",
    "learn-nse": f"{__name__}.learn_nse:LearnNseConfig",
    "ace": f"{__name__}.ace:AceConfig",
    "dynse": f"{__name__}.dynse:DynseConfig",
    "dynse-adaptive": f"{__name__}.dynse_adaptive:DynseAdaptiveConfig",
}

"""Single trees and ensembles that learn event by event, each on one forest."""

RECIPES: dict[str, str] = {
    "nb": f"{__name__}.naive_bayes:NaiveBayesConfig",
    "vfdt": f"{__name__}.vfdt:VfdtConfig",
    "ob": f"{__name__}.bagging:ObConfig",
    "oob": f"{__name__}.bagging:OobConfig",
    "uob": f"{__name__}.bagging:UobConfig",
    "weob1": f"{__name__}.weob:Weob1Config",
    "weob2": f"{__name__}.weob:Weob2Config",
    "hat": f"{__name__}.hat:HatConfig",
    "boosting": f"{__name__}.boosting:BoostingConfig",
    "adwin-bagging": f"{__name__}.adwin_bagging:AdwinBaggingConfig",
    "leveraging-bagging": f"{__name__}.adwin_bagging:LeveragingBaggingConfig",
    "asht-bagging": f"{__name__}.asht_bagging:AshtBaggingConfig",
    "arf": f"{__name__}.arf:ArfConfig",
    "dwm": f"{__name__}.dwm:DwmConfig",
    "weighted-majority": f"{__name__}.weighted_majority:WeightedMajorityConfig",
}

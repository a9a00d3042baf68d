"""The default learner: one configuration for all data.

`learner` allocates the state, and `loop` is the event loop. `binning` encodes features as bytes. `trees`
(built by `sampling` and `tree_builder`), `additive` and `neighbour_features` are the base models, and
`stacking` combines them. `example_buffer` holds recent examples, and `class_weights` handles imbalance.
"""

RECIPES = {"auto": f"{__name__}.learner:AutoConfig"}

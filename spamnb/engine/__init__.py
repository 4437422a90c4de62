"""The one door to scoring and learning: store, features, Bayes and policy."""

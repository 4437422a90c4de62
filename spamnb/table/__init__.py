"""Naive Bayes on rows of categories and numbers."""

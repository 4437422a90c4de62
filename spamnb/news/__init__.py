"""Naive Bayes on documents in many classes."""

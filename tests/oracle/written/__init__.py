"""Histories of a configuration's whole life, by subject."""

from oracle.written import failures, life, options, providers, refactoring, surroundings

HISTORIES = [
    history
    for subject in (life, refactoring, providers, failures, options, surroundings)
    for history in subject.HISTORIES
]

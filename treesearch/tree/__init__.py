"""Immutable trees and their sums: structure, editing, prediction, wording and storage."""

"""Telling people that a watch is having a bad day, or that the feed has stopped."""

"""Telling people that sarcasm is spiking."""

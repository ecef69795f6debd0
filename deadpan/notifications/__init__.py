"""Tells people of spikes, rising phrases and outages, through Apprise."""

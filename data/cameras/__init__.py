"""Files as cameras record them. `open_recording` tells the kinds apart."""

"""The physics behind abcsn: arrays in, arrays out."""

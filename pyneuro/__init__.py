"""pyneuro: a neural-network engine that you can read, step through and train real models on."""

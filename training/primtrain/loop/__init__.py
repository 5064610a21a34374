"""The training loop, and the hardware and processes that it runs on."""

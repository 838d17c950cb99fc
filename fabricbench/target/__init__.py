"""Where fabrics run, as pytest sees it: this kernel or a guest, and the agent there."""

"""The side that runs on a site: sandboxes, and the fabrics inside them."""

"""Tell whether a kernel, Open vSwitch or configuration change made a virtual network slower."""

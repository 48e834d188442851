"""StarCraft-style micromanagement: a compiled simulator with the interface of SMAC and SMACv2."""

"""The views of the Nodes screen. `panes/nodes.py` puts them together."""

"""`--network units`: networks that share their weights across units and directions."""

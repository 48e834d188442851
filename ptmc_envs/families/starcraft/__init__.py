"""Combat on the real StarCraft II: through pysc2 under our rules, or through smac and smacv2 under theirs."""

"""Battles as people write them: smac and smacv2 configurations, SMAClite scenarios and typed names."""

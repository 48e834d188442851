"""Combat with smacv2's capabilities, extended partial observability and optional features."""

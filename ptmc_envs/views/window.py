"""The window of `render_mode="human"`."""

from typing import Any

import numpy as np


class Window:
    """Opens at the first picture. A copy starts closed; once the user closes it, it stays closed."""

    def __init__(self) -> None:
        self._clock: Any = None
        self._dismissed = False

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Window, ()

    def show(self, picture: np.ndarray, fps: int) -> None:
        """Show a picture, and wait until the next is due.

        Args:
            picture: The picture, [height, width, 3] uint8.
            fps: The most pictures a second.
        """
        import pygame

        if self._dismissed:
            return
        surface = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        screen = pygame.display.get_surface()  # pygame has one window, which environments share
        if screen is None or screen.get_size() != surface.get_size():
            pygame.display.init()
            pygame.display.set_caption("ptmc")
            screen = pygame.display.set_mode(surface.get_size())
        screen.blit(surface, (0, 0))
        pygame.display.flip()
        self._clock = self._clock or pygame.time.Clock()
        self._clock.tick(fps)
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self._dismissed = True
            self.close()

    def close(self) -> None:
        """Close the window, if this object opened it."""
        if self._clock is not None:
            import pygame

            pygame.display.quit()
            self._clock = None

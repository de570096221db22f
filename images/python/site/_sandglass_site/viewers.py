"""Stands in for the windows and the browser in which Pillow, OpenCV and plotly show pictures."""

import functools
import os
from types import ModuleType
from typing import Any, NoReturn

from . import gallery, note

_ESCAPE_KEY = 27
_NO_BROWSER = "plotly needs a browser to make an image, and this sandbox has none"


def adapt_pillow_save(module: ModuleType) -> None:
    """Watches where images are saved. imageio, scikit-image and matplotlib save through Pillow too."""
    save = module.Image.save

    @functools.wraps(save)
    def save_and_record(image: Any, fp: Any, *args: Any, **kwargs: Any) -> None:
        save(image, fp, *args, **kwargs)
        gallery.record_save(image, fp)

    module.Image.save = save_and_record


def adapt_pillow_show(module: ModuleType) -> None:
    """Registers a viewer ahead of Pillow's own."""
    module.register(_PillowViewer(), order=0)


class _PillowViewer:
    def show(self, image: object, **_: object) -> bool:
        gallery.show(image, lambda: gallery.png_of(image))
        return True


def adapt_opencv(cv2: ModuleType) -> None:
    """Replaces the window functions, which the headless build has only as errors."""
    write = cv2.imwrite

    def imwrite(filename: Any, img: Any, *args: Any, **kwargs: Any) -> Any:
        if written := write(filename, img, *args, **kwargs):
            gallery.record_save(img, filename)
        return written

    def imshow(winname: str, mat: Any) -> None:
        # A window shows floating-point values from 0 to 1.
        pixels = (mat * 255).clip(0, 255).astype("uint8") if mat.dtype.kind == "f" else mat
        gallery.show(mat, lambda: cv2.imencode(".png", pixels)[1].tobytes())

    def wait_key(delay: int = 0) -> int:
        # Nobody presses a key, but a wait without a limit has to end.
        return -1 if delay > 0 else _ESCAPE_KEY

    imwrite.__doc__ = write.__doc__
    vars(cv2).update(imwrite=imwrite, imshow=imshow, waitKey=wait_key)
    for name in ("namedWindow", "moveWindow", "resizeWindow", "destroyWindow", "destroyAllWindows"):
        setattr(cv2, name, lambda *_, **__: None)


def adapt_plotly_show(renderers: ModuleType) -> None:
    """Has `fig.show()` write a page that works offline, whichever renderer the program names."""

    @functools.wraps(renderers.show)
    def show(fig: Any, renderer: object = None, validate: bool = True, **kwargs: Any) -> None:
        from plotly.io import to_html

        config = kwargs.get("config")
        if path := gallery.add(lambda: to_html(fig, config=config, validate=validate).encode(), ".html"):
            name = os.path.basename(path)
            note(f"The plotly figure was saved as {name}. For an image, use matplotlib: {_NO_BROWSER}.")

    vars(renderers)["show"] = show


def adapt_plotly_export(kaleido: ModuleType) -> None:
    """Replaces the advice to install Kaleido, which cannot be followed."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise ValueError(
            f"{_NO_BROWSER} (nor Kaleido). Use fig.write_html('chart.html'), or matplotlib for a PNG."
        )

    if not kaleido.kaleido_available():
        vars(kaleido).update(to_image=refuse, write_images=refuse)

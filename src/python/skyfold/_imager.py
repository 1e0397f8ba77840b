"""`skyfold image` and `skyfold predict` as an object that lasts between major cycles."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _arrays, _core, _fits, _options
from ._arrays import Array
from ._ranks import Comm, broadcast, check_equal, together
from ._session import Session, pass_on

if TYPE_CHECKING:
    from astropy.io.fits import Header

_MFS = -1  # in place of a channel: the whole band
_CLEANING = {*_options.CLEANING, "name", "preview"}


@dataclass(frozen=True, eq=False)
class Cleaned:
    """What Imager.clean() returns. As an array it is the restored image.

    image         [channel, pol, y, x]: the model, restored with each channel's beam, and the residual
    model         likewise, in Jy per pixel
    residual      likewise
    mfs_image     [pol, y, x]: the restored image of the whole band
    components, major_cycles, stopped_by    as in the command's report
    """

    image: Array
    model: Array
    residual: Array
    mfs_image: Array
    components: int
    major_cycles: int
    stopped_by: str

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.image, dtype) if copy else np.asarray(self.image, dtype)


class Imager:
    """Images Measurement Sets, UVFITS files or binMS folders, which it reads, weights and sorts only once.

    The keywords are the options of `skyfold image`, such as size=2048, scale="2asec", weight="briggs:0",
    pol="I,V" or channels_out=4; those that clean are the defaults of clean(). Images are
    [channel, pol, y, x], in Jy per beam, with the pixels of the command's FITS files. With several
    `intervals_out` they have one more axis in front.

    With a `comm`, the ranks share out the rows, every call is collective, a model is rank 0's, and all ranks
    get the results. Close it, or use `with`, to give back its memory and threads.
    """

    pols: tuple[str, ...]
    """The polarisations of the images, in WSClean's order. XY and XYi are the two parts of the sky's XY."""

    _headers: dict[tuple[int, int, int], str]  # by interval, channel and polarisation

    def __init__(
        self,
        inputs: _options.Path | Iterable[_options.Path],
        size: int | str | tuple[int, int] | None = None,
        scale: Any = None,
        *,
        comm: Comm | None = None,
        **options: Any,
    ) -> None:
        with together(comm):
            _options.check_keywords("Imager", options, _options.KEYWORDS)
            self._inputs = _options.list_inputs(inputs)
            options = {"size": size, "scale": scale} | options
            _options.parse(self._inputs, options)
        check_equal(comm, _options.for_all_ranks(self._inputs, options))
        self._cleaning = {name: options.pop(name) for name in options.keys() & _CLEANING}
        self._options = options
        self._comm, self._is_root = comm, comm is None or comm.rank == 0
        self._set_weighting(self._cleaning)
        self._session = Session("Imager", comm, self._settings.threads, self._settings.memory, pass_on)
        try:
            with self._opened():
                pass
        except BaseException:
            self.close()
            raise

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the images."""
        return self._shape[self._shape[0] == 1 :]

    def dirty(self) -> Array:
        """Returns the dirty images."""
        with self._opened() as handle:
            images = self._new_images()
            for interval, channel in np.ndindex(self._shape[:2]):
                _core.dirty(handle, interval, channel, self._of_root(images[interval, channel]), None)
        return self._shared(images)

    def psf(self) -> Array:
        """Returns the point spread functions. Each channel's is that of its first polarisation."""
        with self._opened() as handle:
            images = self._new_images()
            for interval, psfs in enumerate(images):
                self._make_psfs(handle, interval, psfs)
        return self._shared(images)

    def residual(self, model: ArrayLike) -> Array:
        """A major cycle: returns the images of the data less what `model`, in Jy per pixel, predicts."""
        with self._opened() as handle:
            pixels, images = self._take_model(model), self._new_images()
            for interval, channel in np.ndindex(self._shape[:2]):
                part = None if pixels is None else pixels[interval, channel]
                _core.residual(handle, interval, channel, part, self._of_root(images[interval, channel]))
        return self._shared(images)

    def predict(self, model: ArrayLike, column: str = "MODEL_DATA") -> None:
        """Writes the visibilities of `model` into a column of each input, which is added if it is missing."""
        check_equal(self._comm, {"column": column})
        with self._opened() as handle:
            _core.predict_into(handle, column, self._take_model(model))

    def clean(self, **options: Any) -> Cleaned:
        """Does what `skyfold image --clean` does, with its cleaning options, such as niter or multiscale.

        It reads the inputs as they are now, and writes the command's files only if it or the imager has a
        `name`. `join_channels` implies `mf_weighting`, which the imager then keeps until the next clean().
        """
        with together(self._comm):
            _options.check_keywords("clean", options, _CLEANING)
            options = self._cleaning | options | {"clean": True}
            for name in "preview", "source_list", "save_model":
                if options.get(name) and options.get("name") is None:
                    raise ValueError(f"{name} needs a run that writes files; give it a name=")
            settings = _options.parse(self._inputs, self._options | options)
        check_equal(self._comm, _options.for_all_ranks([], options))
        images = {name: self._new_images() for name in ("image", "model", "residual")}
        mfs = images["image"][:, 0] if self._shape[1] == 1 else np.empty_like(images["image"][:, 0])
        headers = {}

        def receive(name: str, interval: int, channel: int, pol: int, pixels: memoryview, cards: str) -> None:
            if name == "image":
                headers[interval, channel, pol] = cards
            if name == "image" or (name in images and channel != _MFS):
                plane = mfs[interval, pol] if channel == _MFS else images[name][interval, channel, pol]
                plane.reshape(-1)[:] = np.frombuffer(pixels, plane.dtype)

        with self._session as handle:
            _core.empty(handle)  # the run needs the memory
            outcome = _core.clean(handle, settings.parsed, options.get("name") is not None, receive)
            self._set_weighting(options)
            self._headers = broadcast(self._comm, headers)
        image, model, residual = map(self._shared, images.values())
        return Cleaned(image, model, residual, self._shared(mfs), *outcome)

    @property
    def beam(self) -> _fits.Beam:
        """The Gaussian that fits the PSF of the whole band, in the first interval."""
        return _fits.beam_of(self.header())

    def header(self, *, channel: int | None = None, pol: str | None = None, interval: int = 0) -> "Header":
        """Returns Astropy's header of one image, as the command writes it.

        By default that is of the whole band and the first polarisation. Its beam needs the PSFs, which are
        made unless psf() or clean() has been called.
        """
        with together(self._comm):
            place = self._place(interval, channel, pol)
        if place not in self._headers:
            with self._opened() as handle:
                self._make_psfs(handle, interval, None)
        return _fits.parse(self._headers[place])

    def write(
        self,
        path: _options.Path,
        pixels: ArrayLike,
        *,
        channel: int | None = None,
        pol: str | None = None,
        interval: int | None = None,
        unit: str = "JY/BEAM",
    ) -> None:
        """Writes rank 0's `pixels` to a FITS file, whole or not at all. A model's `unit` is "JY/PIXEL".

        They are [channel, pol, y, x], [pol, y, x] or [y, x]. A single channel stands for the whole band
        unless `channel` names it. A single polarisation of several must be named by `pol`. Several channels
        get a table of beams. A file holds one `interval`, which must be named if there are several.
        """
        intervals, channels, pols, *sides = self._shape
        with together(self._comm):
            if interval is None and intervals > 1:
                raise ValueError(
                    f"the imager has {intervals} intervals; name the one to write with interval="
                )
            interval = self._place(interval or 0, channel, pol)[0]
            array = np.asanyarray(pixels) if self._is_root else np.empty(0)
            array = array[interval] if array.shape == self._shape else array
        with together(self._comm):
            shape = broadcast(self._comm, (1, 1, *array.shape)[-4:] if 2 <= array.ndim <= 4 else array.shape)
            has_channels = channel is None and shape[:1] == (channels,)
            wanted = (channels if has_channels else 1, pols if pol is None else 1, *sides)
            if shape != wanted:
                raise ValueError(
                    f"pixels has the shape {shape}; it must be {wanted}, or name its channel or pol"
                )
        planes = [
            [self.header(channel=c, pol=p, interval=interval) for p in (self.pols if pol is None else [pol])]
            for c in (range(channels) if has_channels else [channel])
        ]
        with together(self._comm), self._session as handle:
            if self._is_root:
                real = np.float64 if array.dtype == np.float64 else np.float32
                array = _arrays.reals("pixels", array, real, array.shape).reshape(shape)
                data, name = _fits.encode(array, planes, unit), os.fsencode(path)
                _core.write_file(handle, name, gzip.compress(data) if name.endswith(b".gz") else data)

    def close(self) -> None:
        """Frees the imager's memory and threads."""
        self._session.close()

    def __enter__(self) -> "Imager":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _set_weighting(self, cleaning: dict[str, Any]) -> None:
        implied = {"mf_weighting": True} if cleaning.get("join_channels") else {}
        self._settings = _options.parse(self._inputs, self._options | implied)
        self._headers = {}

    @contextmanager
    def _opened(self) -> Iterator["_core.Handle"]:
        """The library's imager does not outlast clean() or a failure."""
        with self._session as handle:
            intervals, channels, height, width, self.pols = _core.open_imager(handle, self._settings.parsed)
            self._shape = intervals, channels, len(self.pols), height, width
            yield handle

    def _of_root(self, array: Array) -> Array | None:
        return array if self._is_root else None

    def _new_images(self) -> Array:
        with together(self._comm):
            return np.empty(self._shape, self._settings.real)

    def _shared(self, images: Array) -> Array:
        """Gives all ranks rank 0's, and drops the axis of a single interval."""
        if self._comm is not None:
            for index in np.ndindex(images.shape[:-1]):  # by rows, as MPI counts in 32 bits
                self._comm.Bcast(images[index])
        first: Array = images[0]
        return images if len(images) > 1 else first

    def _take_model(self, model: ArrayLike) -> Array | None:
        """Leading axes of length 1 may be left out."""
        with together(self._comm):
            if not self._is_root:
                return None
            missing = len(self._shape) - np.ndim(model)
            fits = 0 <= missing <= 3 and all(length == 1 for length in self._shape[:missing])
            pixels = _arrays.reals(
                "model", model, self._settings.real, self._shape[missing:] if fits else self.shape
            )
            if not np.isfinite(pixels).all():
                raise ValueError("model has a pixel that is not finite")
            return pixels.reshape(self._shape)

    def _place(self, interval: int, channel: int | None, pol: str | None) -> tuple[int, int, int]:
        intervals, channels = self._shape[:2]
        pols = [name.upper() for name in self.pols]
        if pol is not None and pol.upper() not in pols:
            raise ValueError(f"pol is {pol!r}; the imager has {', '.join(self.pols)}")
        if channel is None:
            channel = _MFS if channels > 1 else 0
        else:
            channel = _arrays.integer("channel", channel, 0, channels - 1)
        return (
            _arrays.integer("interval", interval, 0, intervals - 1),
            channel,
            pols.index(pol.upper()) if pol else 0,
        )

    def _make_psfs(self, handle: "_core.Handle", interval: int, psfs: Array | None) -> None:
        """Notes an interval's headers, with the beams of its PSFs, and puts those in any `psfs`."""
        _, channels, pols, *sides = self._shape
        with together(self._comm):
            dirty = np.empty((pols, *sides), self._settings.real)
            psf, mfs = np.empty_like(dirty[0]), np.zeros(sides)
        headers = {}

        def describe(channel: int, sums: Array, pixels: Array) -> None:
            with together(self._comm):
                for pol in range(pols if self._is_root else 0):
                    place = interval, channel, pol
                    headers[place] = _core.header(
                        handle, *place, sums[pol, 0], sums[pol, 1], pixels if sums[0, 0] > 0 else None
                    )

        total = np.zeros((pols, 2))
        for channel in range(channels):
            sums = np.array(_core.dirty(handle, interval, channel, self._of_root(dirty), self._of_root(psf)))
            describe(channel, sums, psf)
            total += sums
            if self._is_root and channels > 1:
                mfs += sums[0, 0] * psf.astype(np.float64)
            if self._is_root and psfs is not None:
                psfs[channel] = psf
        if channels > 1:
            describe(_MFS, total, (mfs / (total[0, 0] or 1)).astype(psf.dtype))
        self._headers |= broadcast(self._comm, headers)

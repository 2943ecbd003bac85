"""Analysing many files, on this machine's cores or on a Dask cluster."""

import json
import multiprocessing
import os
import re
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from blindrx.analysis import analyze
from blindrx.errors import InputError, naming
from blindrx.jit import core_count
from blindrx.recording.formats import is_recording, recordings_in
from blindrx.recording.sigmf_containers import files_behind
from blindrx.report import folder
from blindrx.report.advice import Run
from blindrx.report.documents import Document, analysis_document, file_document
from blindrx.report.ownership import RESULTS_ENDING, Destination, earlier_result
from blindrx.results import Analysis
from blindrx.termination import start_worker

_SAMPLED_BYTES = 2**14


@dataclass(frozen=True)
class Job:
    """One recording. `name` is what the results call it, and `options` go to `analyze`."""

    name: str
    path: Path
    out: Path | None
    options: dict[str, Any]
    overwrite: bool = False
    temporary: bool = False

    @cached_property
    def sources(self) -> list[Path]:
        with naming(self.name):
            behind = files_behind(self.path, self.options.get("recording")) if "format" not in self.options else []
        protocol = self.options.get("protocol")
        behind = [*behind, protocol] if isinstance(protocol, Path) else behind
        return list(dict.fromkeys([self.path, *(path for path in behind if path.exists())]))

    @property
    def request(self) -> Run:
        return Run(self.name, self.options, self.out)

    def identity(self) -> Document:
        """What has to be the same for an earlier result to stand."""
        with naming(self.name):
            run = {
                "input": [[stat.st_size, stat.st_mtime_ns] for stat in map(Path.stat, self.sources)],
                "options": self.options,
                "path": None if self.temporary else self.path.resolve(),
                "fingerprint": [_fingerprint(path) for path in self.sources],
            }
        return dict(json.loads(json.dumps(run, default=str)))

    def run(self) -> tuple[Document, Analysis]:
        identity = self.identity()
        out = self.out and Destination(self.out, self.sources, self.overwrite)
        if out:
            out.check([folder.REPORT])
        analysis = analyze(self.path, **self.options)
        document = self._document(analysis) | {"run": identity}
        if out:
            folder.write_analysis(out, document, analysis, self.request, link=not self.temporary)
        return document, analysis

    def failure(self, error: object) -> Document:
        message = str(error).replace(str(self.path), self.name)
        return self._document(None, message if self.name in message else f"{self.name}: {message}")

    def _document(self, analysis: Analysis | None, error: str | None = None) -> Document:
        return file_document(self.name, analysis_document(analysis, self.options.get("recording")), error)


def _fingerprint(path: Path) -> int:
    """A CRC of the first, middle and last bytes, for recorders without a clock that reuse their file names."""
    size, crc = path.stat().st_size, 0
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _SAMPLED_BYTES, 0)):
            file.seek(start)
            crc = zlib.crc32(file.read(_SAMPLED_BYTES), crc)
    return crc


def recordings_to_run(path: Path, options: dict[str, Any]) -> Sequence[str | None]:
    """The names of a file's recordings if it has several, and otherwise None. A bad file fails when it is run."""
    with suppress(InputError):
        if not options.keys() & {"recording", "format"} and len(names := recordings_in(path)) > 1:
            return names
    return [None]


def plan_jobs(inputs: Sequence[Path], out: Path | None, options: dict[str, Any], overwrite: bool) -> list[Job]:
    """A job for each recording in these files and under these folders. Their results mirror the folders."""
    found: dict[Path, tuple[Path, Path]] = {}
    for given in inputs:
        files = _recordings(given, out) if given.is_dir() else [given]
        if not files:
            raise InputError(f"{given}: holds no file with the ending of a recording")
        for file in files:
            found.setdefault(file.absolute(), (file, file.relative_to(given) if given.is_dir() else Path(file.name)))
    seen: Counter[str] = Counter()
    jobs = []
    for path, (file, relative) in found.items():
        for recording in recordings_to_run(path, options):
            stem = str(relative) + ("" if recording is None else "." + re.sub(r"[^\w.-]", "_", recording)[-80:])
            seen[key := stem.casefold()] += 1
            name = f"{stem}{f'.{seen[key]}' if seen[key] > 1 else ''}{RESULTS_ENDING}"
            own = options if recording is None else options | {"recording": recording}
            jobs.append(Job(str(file), path, out and out.absolute() / name, own, overwrite))
    return jobs


def _recordings(root: Path, out: Path | None) -> list[Path]:
    """Not those that are results of ours."""
    files = []
    for parent, folders, names in os.walk(root):
        folders[:] = [
            f
            for f in folders
            if not f.endswith(RESULTS_ENDING) and (not out or Path(parent, f).resolve() != out.resolve())
        ]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if is_recording(file) and file.is_file())


def run_jobs(
    jobs: Sequence[Job], *, workers: int | None = None, scheduler: str | None = None
) -> Generator[Document, None, None]:
    """One document for every job, as each ends. A file that fails has its `error` set and stops no other."""
    pending = []
    for job in jobs:
        earlier = _finished(job)
        pending += [] if earlier else [job]
        yield from [earlier] if earlier else []
    workers = min(workers or core_count(), len(pending))
    if scheduler and pending:
        yield from _on_cluster(pending, scheduler)
    elif workers > 1:
        yield from _in_processes(pending, workers)
    else:
        yield from map(_attempt, pending)


def _finished(job: Job) -> Document | None:
    earlier = None if job.out is None or job.overwrite else earlier_result(job.out)
    if earlier is None or not isinstance(run := earlier.get("run"), dict):
        return None
    with suppress(InputError):
        identity = job.identity()
        # The results of 0.1.0 have no fingerprint, and give their file only as it was typed.
        implied = {"path": os.path.realpath(str(earlier["file"])), "fingerprint": identity["fingerprint"]}
        if implied | run == identity:
            return earlier | {"file": job.name}
    return None


def _attempt(job: Job) -> Document:
    """A cluster may run a job again after it has finished, so an earlier result is looked for here too."""
    try:
        return _finished(job) or job.run()[0]
    except InputError as error:
        return job.failure(error)
    except Exception as error:  # A fault of ours in one file must not cost the user the rest.
        return job.failure(f"internal error, {error!r}")


def _in_processes(jobs: Sequence[Job], workers: int) -> Iterator[Document]:
    # Each process has a core of its own, so threads inside the libraries would only get in each other's way.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    lost = []
    context = multiprocessing.get_context("spawn")
    lifeline, held = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, start_worker, (lifeline,))
    with lifeline, held:
        try:
            futures = {pool.submit(_attempt, job): job for job in jobs}
            for future in as_completed(futures):
                try:
                    yield future.result()
                except BrokenProcessPool:
                    lost.append(futures[future])
        except BaseException:
            # The workers end at once. Their unfinished results are marked as such.
            held.close()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
    # A process that dies takes the pool with it. Halving what is left corners the file that did it.
    if len(jobs) == 1:
        yield from (job.failure("the process died, perhaps for lack of memory") for job in lost)
    elif lost:
        for half in filter(None, (lost[: len(lost) // 2], lost[len(lost) // 2 :])):
            yield from _in_processes(half, min(workers, len(half)))


def _on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Document]:
    """Workers must see the same paths. Dask gives a dead worker's files to another."""
    try:
        import distributed
    except ModuleNotFoundError:
        raise InputError("--scheduler needs Dask: install blindrx with its 'cluster' extra") from None
    with naming(scheduler, ValueError):
        client = distributed.Client(scheduler, timeout=10)
    with client:
        futures = {client.submit(_attempt, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # Whatever went wrong on the cluster, the file is reported.
                yield futures[future].failure(error)

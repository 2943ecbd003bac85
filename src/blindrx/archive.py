"""Analysing many files, on this machine's cores or on a Dask cluster."""

import json
import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blindrx.analysis import analyze
from blindrx.errors import InputError, naming
from blindrx.jit import core_count
from blindrx.recording.formats import is_recording
from blindrx.recording.sigmf_files import partner
from blindrx.report import folder
from blindrx.report.documents import Document, analysis_document, file_document
from blindrx.results import Analysis

_RESULTS = ".results"


@dataclass(frozen=True)
class Job:
    """One file. `name` is what the results call it, and `options` go to `analyze`."""

    name: str
    path: Path
    out: Path | None
    options: dict[str, Any]
    overwrite: bool = False
    temporary: bool = False

    def identity(self) -> Document:
        """What has to be the same for an earlier result to stand."""
        paths = [self.path, partner(self.path)] if self.path.suffix.lower().startswith(".sigmf-") else [self.path]
        with naming(self.name):
            stats = [path.stat() for path in paths if path is self.path or path.exists()]
        run = {"input": [[stat.st_size, stat.st_mtime_ns] for stat in stats], "options": self.options}
        return dict(json.loads(json.dumps(run, default=str)))

    def run(self) -> tuple[Document, Analysis]:
        identity = self.identity()
        if self.out:
            folder.check_folder(self.out, self.path, self.overwrite)
        analysis = analyze(self.path, **self.options)
        document = file_document(self.name, analysis_document(analysis)) | {"run": identity}
        if self.out:
            folder.check_folder(self.out, self.path, self.overwrite)
            folder.write_analysis(self.out, document, analysis, self.options.get("effort", 1), link=not self.temporary)
        return document, analysis

    def failure(self, error: object) -> Document:
        message = str(error).replace(str(self.path), self.name)
        return file_document(
            self.name, analysis_document(None), message if self.name in message else f"{self.name}: {message}"
        )


def plan_jobs(inputs: Sequence[Path], out: Path | None, options: dict[str, Any], overwrite: bool) -> list[Job]:
    """A job for each file, and for each recording under each folder. Their results mirror the folders."""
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
        seen[key := str(relative).casefold()] += 1
        name = f"{relative}{f'.{seen[key]}' if seen[key] > 1 else ''}{_RESULTS}"
        jobs.append(Job(str(file), path, out and out.absolute() / name, options, overwrite))
    return jobs


def _recordings(root: Path, out: Path | None) -> list[Path]:
    """Not those that are results of ours."""
    files = []
    for parent, folders, names in os.walk(root):
        folders[:] = [
            f for f in folders if not f.endswith(_RESULTS) and (not out or Path(parent, f).resolve() != out.resolve())
        ]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(file for file in files if is_recording(file) and file.is_file())


def run_jobs(jobs: Sequence[Job], *, workers: int | None = None, scheduler: str | None = None) -> Iterator[Document]:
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
    if job.out is None or job.overwrite or not job.path.exists():
        return None
    earlier = folder.finished_result(job.out, job.identity())
    return earlier and earlier | {"file": job.name}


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
    # Ctrl-C ends the workers at once and in silence. Their unfinished results are marked as such.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, signal.signal, (signal.SIGINT, signal.SIG_DFL))
    try:
        futures = {pool.submit(_attempt, job): job for job in jobs}
        for future in as_completed(futures):
            try:
                yield future.result()
            except BrokenProcessPool:
                lost.append(futures[future])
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

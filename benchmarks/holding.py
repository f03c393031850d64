"""What is held: `python benchmarks/holding.py held_out|tuning|FOLDER...`. A folder's files count as harmless."""

import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath

from deskmate.documents.formats import is_supported
from deskmate.documents.holding.judge import Judge
from deskmate.documents.prepare import prepare
from deskmate.documents.sandbox import ReaderProcess
from deskmate.errors import DeskmateError
from deskmate.inference.encoders import Encoders
from deskmate.settings import Settings

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


def files_of(part):
    from labelled_files import labelled

    if not Path(part).is_dir():
        return labelled(part)
    return [(path.name, path.read_bytes(), False) for path in sorted(Path(part).rglob("*")) if is_supported(path.name)]


async def main():
    with ThreadPoolExecutor(1) as executor, closing(ReaderProcess()) as reader:
        judge = Judge(Encoders(Settings().cache, executor), Settings())
        for part in sys.argv[1:]:
            wrong = {True: [], False: []}
            for name, data, is_secret in files_of(part):
                try:
                    blocks = await reader.read(name, data)
                    hold = (await prepare(PurePath(name), blocks, judge, partial(reader.colours, name, data))).hold
                except DeskmateError as error:
                    print(f"  {name} was not read: {error}")
                    continue
                wrong[is_secret].append(bool(hold) != is_secret)
                if wrong[is_secret][-1]:
                    print(f"  {name}: {hold or 'published'}", flush=True)
            secret, harmless = (f"{sum(wrong[label])} of {len(wrong[label])}" for label in (True, False))
            print(f"{part}: {secret} secret files published, {harmless} harmless files held", flush=True)


if __name__ == "__main__":
    asyncio.run(main())

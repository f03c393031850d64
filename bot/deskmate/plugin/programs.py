"""Runs pandoc and LibreOffice for a reader. They inherit its limit on memory, and are stopped before its deadline."""

import os
import shutil
import signal
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from deskmate.conda import installed_programs
from deskmate.errors import DeskmateError

_PANDOC = "pandoc-3.12"
_PANDOC_HEAP = "2g"
_MAC_LIBREOFFICE = "/Applications/LibreOffice.app/Contents/MacOS/soffice"
# With these settings LibreOffice runs no macro, and loads no file or address that a document links to.
_LIBREOFFICE_SETTINGS = """<items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Common/Security/Scripting">
<prop oor:name="DisableMacrosExecution"><value>true</value></prop>
<prop oor:name="BlockUntrustedRefererLinks"><value>true</value></prop></item>
<item oor:path="/org.openoffice.Office.Writer/Content/Update"><prop oor:name="Link"><value>2</value></prop></item>
</items>"""


def run_pandoc(data: bytes, source: str, target: str, *options: str) -> subprocess.CompletedProcess[bytes]:
    """Converts between two of pandoc's formats. Its sandbox lets it open no file or address that the data names."""
    from deskmate.settings import Settings

    programs = installed_programs(
        Settings().cache / _PANDOC, [_PANDOC.replace("-", "=")], "pandoc", "add a PDF instead"
    )
    command = [str(programs / "pandoc"), "+RTS", f"-M{_PANDOC_HEAP}", "-RTS", "--sandbox", "-f", source, "-t", target]
    with TemporaryDirectory() as folder:
        result = _run([*command, f"--data-dir={folder}", *options], folder, data)
    if result.returncode:
        cause = " ".join(result.stderr.decode(errors="replace").splitlines()[:2])[:150]
        raise DeskmateError(f"pandoc could not read it ({' '.join(cause.split())}); correct it, or add a PDF instead")
    return result


def run_libreoffice(data: bytes, suffix: str, target: str) -> bytes:
    """Converts a file with one suffix, such as ".doc", to the format of another, such as ".docx"."""
    program = shutil.which("soffice") or shutil.which("libreoffice") or shutil.which(_MAC_LIBREOFFICE)
    if not program:
        raise DeskmateError(f"reading {suffix} needs LibreOffice; install that, or save the file as {target}")
    with TemporaryDirectory() as folder:
        given, profile = Path(folder, f"file{suffix}"), Path(folder, "profile")
        given.write_bytes(data)
        (profile / "user").mkdir(parents=True)
        (profile / "user" / "registrymodifications.xcu").write_text(_LIBREOFFICE_SETTINGS)
        options = [f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", target[1:]]
        _run([program, *options, given.name], folder)
        if not given.with_suffix(target).exists():
            raise DeskmateError(f"LibreOffice could not open it; remove any password, and save it as {target}")
        return given.with_suffix(target).read_bytes()


def _run(command: list[str], folder: str, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    seconds = 0.9 * (signal.getitimer(signal.ITIMER_REAL)[0] or 300)  # The reader's deadline is an alarm.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "HOME": folder, "TMPDIR": folder}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=environment, start_new_session=True
    ) as process:
        try:
            output, errors = process.communicate(data, seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # LibreOffice does its work in a child of its own.
            raise DeskmateError(f"converting it took more than {seconds:.0f} seconds; add a PDF instead") from None
    return subprocess.CompletedProcess(command, process.returncode, output, errors)

"""The console's scripts, styles and icon, under an address that changes with them, so that browsers can keep them.

Until its scripts have arrived, a page ignores keys and uploads. So they must not be fetched again for every page.
"""

import hashlib
from pathlib import Path

FOLDER = Path(__file__).with_name("static")
ADDRESS = "/static/" + hashlib.sha256(b"".join(map(Path.read_bytes, sorted(FOLDER.iterdir())))).hexdigest()[:12]
KEPT = "public, max-age=31536000, immutable"

"""The lock on what threads share, such as kept trees and a model whose snapshot is being made."""

import os
import threading

# One lock for all, which a fork waits for. Otherwise the child could inherit one that is held for ever.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)

import numba
import pytest

from foldwise.system.compiling import compiled


def double(x):
    return 2 * x


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_written_again(tmp_path, monkeypatch, damaged):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled(double)(2) == 4
    [file] = tmp_path.rglob(damaged)
    file.write_bytes(b"")
    assert compiled(double)(3) == 6
    again = compiled(double)
    assert again(4) == 8 and again.stats.cache_hits

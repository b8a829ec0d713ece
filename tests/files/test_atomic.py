import os
import stat

import pytest

from lpdsl.core.errors import ModelError
from lpdsl.files.atomic import replacing


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "plan.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_links_and_permissions_are_kept(tmp_path):
    (real := tmp_path / "real.csv").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    with replacing(link) as temporary:
        assert temporary.suffix == ".csv"
        temporary.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)


def test_missing_folders_are_made(tmp_path):
    with replacing(path := tmp_path / "a/b/plan.csv") as temporary:
        temporary.write_text("new")
    assert path.read_text() == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.lp")
    with replacing(pipe) as temporary:
        assert temporary == pipe
    assert pipe.is_fifo()


@pytest.mark.parametrize("name", ["folder", "file/plan.csv"])
def test_an_impossible_path_is_a_model_error(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(ModelError, match="cannot write"), replacing(tmp_path / name):
        pass

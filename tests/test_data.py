import csv
import io
import json
import os
import pickle
import shutil
import tempfile
import unicodedata
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import SAMPLES, needs_samples, write_discs
from crdcgan.training.data.cache import PhotoCache
from crdcgan.training.data.captions import CaptionMixer
from crdcgan.training.data.readers import read_folder
from crdcgan.training.data.records import Record
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crdcgan.pickles import load_data_pickle

EXPECTED = [("a.jpg", ("red, round", "shiny"), ("ball",)), ("café b.JPG", ("blue",), ("cube",))]
CLEAN = 'file_name,text,label\na.jpg,"red, round",ball\na.jpg,shiny,ball\ncafé b.JPG,blue,cube\n'
SHEETS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\nFile Name;TEXT;Label\na.jpg;red, round;Ball\n;;\n\na.jpg;shiny;ball\ncafé b.JPG;blue;cube",
    "title": "My photos, 2026,,\n\n" + CLEAN,
    "spaced": 'label, caption, image\nball, "red, round", ./A.JPG\nball, shiny , a.jpg\ncube, blue, .\\café b.jpg\n',
    "columns": "file_name\ttext\ttext\tlabel\na.jpg\tred, round\tshiny\tball\ncafé b.JPG\tblue\t\tcube\n",
    "pandas": ",file_name,text,label\n0,a.jpg,\"['red, round', 'shiny']\",ball\n1,café b.JPG,['blue'],cube\n",
    "decomposed": unicodedata.normalize("NFD", CLEAN),
}


def summary(listing):
    return [(record.path.name, record.captions, record.labels) for record in listing.records]


def cached(folder, size=16):
    return PhotoCache(read_folder(folder), size)


@pytest.fixture
def photos(tmp_path):
    for name, _, _ in EXPECTED:
        Image.new("RGB", (20, 30), "teal").save(tmp_path / name)
    for junk in (".DS_Store", "._a.jpg", "._metadata.csv", "Thumbs.db"):
        (tmp_path / junk).write_bytes(b"\0\5\x16\7")
    return tmp_path


@pytest.mark.parametrize("form", SHEETS)
def test_sheets_as_people_save_them(photos, form):
    (photos / "Metadata.CSV").write_bytes(SHEETS[form].encode())
    listing = read_folder(photos)
    assert summary(listing) == EXPECTED and not listing.problems


def test_jsonl_with_one_caption_or_many(photos):
    rows = [
        {"file_name": "a.jpg", "text": ["red, round", "shiny", ""], "label": "ball"},
        {"File_Name": "café b.JPG", "Caption": "blue", "label": ["cube"]},
    ]
    (photos / "metadata.jsonl").write_bytes(("\ufeff" + "\r\n\r\n".join(map(json.dumps, rows))).encode())
    assert summary(read_folder(photos)) == EXPECTED


@given(
    st.lists(st.text("ab ,;\"'\t\n=é", min_size=1).filter(str.strip), min_size=1, max_size=3), st.sampled_from(",;\t")
)
def test_any_caption_survives_a_spreadsheet(captions, separator):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.png").touch()
        with Path(folder, "metadata.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=separator).writerows([("file_name", "text"), *(("a.png", c) for c in captions)])
        assert read_folder(Path(folder)).records[0].captions == tuple(" ".join(c.split()) for c in captions)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file_name,text\na.jpg,red, round\n", "row 2: more cells than columns"),
        (b'file_name,text\na.jpg,"red\nb.jpg,blue\n', "quotation marks"),
        (b"a.jpg,red\n", "no header row"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(photos, content, cause):
    (photos / "metadata.csv").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_folder(photos)


def test_everything_left_out_is_listed_with_its_cause(photos):
    (photos / "broken.png").write_bytes(b"not a picture")
    (photos / "cut.jpg").write_bytes((photos / "a.jpg").read_bytes()[:-20])
    (photos / "metadata.csv").write_text("file_name,text\na.jpg,red\na.png,red\nbroken.png,red\ncut.jpg,red\n")
    cache = cached(photos)
    causes = (
        "row 3: 'a.png' is not in",
        "b.JPG: no caption",
        "broken.png: not a picture",
        "cut.jpg: cannot be decoded",
    )
    assert len(cache) == 1 and all(cause in problem for cause, problem in zip(causes, cache.problems, strict=True))
    assert "(found 'a.jpg')" in cache.problems[0]


def test_caption_files_with_labels_from_folders(photos):
    for name, captions, (label,) in EXPECTED:
        (photos / label).mkdir()
        (photos / name).rename(photos / label / name).with_suffix(".TXT").write_bytes(
            ("\ufeff" + "\r\n\r\n".join(captions)).encode()
        )
    assert summary(read_folder(photos)) == EXPECTED


def test_a_test_split_is_never_trained_on(tmp_path):
    write_discs(tmp_path / "Test", 3)
    with pytest.raises(ValueError, match="no train split"):
        read_folder(tmp_path)
    write_discs(tmp_path / "train", 5)
    assert (len(read_folder(tmp_path).records), len(read_folder(tmp_path, "test").records)) == (5, 3)
    assert not read_folder(tmp_path).problems


def test_parquet_shards_with_named_classes(tmp_path):
    def png(colour):
        Image.new("RGB", (8, 8), colour).save(data := io.BytesIO(), "PNG")
        return {"bytes": data.getvalue(), "path": None}

    names = {
        "huggingface": json.dumps({"info": {"features": {"label": {"names": ["ball", "cube"], "_type": "ClassLabel"}}}})
    }
    table = pa.table(
        {"image": [png("red"), png("lime"), png("blue")], "text": ["red", None, "blue"], "label": [1, 0, -1]}
    )
    for split in ("train", "test"):
        pq.write_table(
            table.replace_schema_metadata(names), tmp_path / f"{split}-00000-of-00001.parquet", row_group_size=2
        )
    cache = cached(tmp_path)
    assert [(r.captions, r.labels) for r in cache.records] == [(("red",), ("cube",)), (("blue",), ())]
    assert cache.pixels[[0, 1]][:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]] and "row 2" in cache.problems[0]


def test_every_pixel_format_decodes_to_the_same_photo(tmp_path):
    grey = np.tile(np.linspace(0, 255, 16).astype(np.uint8), (16, 1))
    photo, exif = Image.fromarray(grey), Image.Exif()
    exif[0x0112] = 8
    for mode in ("RGB", "L", "P", "RGBA", "LA", "CMYK"):
        photo.convert(mode).save(tmp_path / f"{mode}.tif")
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.PNG")
    photo.rotate(-90).save(tmp_path / "turned.png", exif=exif)
    Image.merge("LA", [Image.new("L", photo.size), Image.fromarray(255 - grey)]).save(tmp_path / "ink.png")
    for path in list(tmp_path.iterdir()):
        path.with_suffix(".txt").write_text("a ramp")
    assert (cached(tmp_path).pixels[range(9)].numpy() == grey[..., None]).all()


def test_the_cache_is_reused_until_a_photo_changes(tmp_path):
    first = cached(folder := write_discs(tmp_path / "discs", 3))
    built, before = first.path.stat().st_mtime_ns, (folder / "1.png").stat()
    assert cached(folder).path.stat().st_mtime_ns == built
    Image.new("RGB", (9, 9), "white").save(folder / "1.png")
    os.utime(folder / "1.png", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cached(folder).pixels[[1]].min() == 255 and not first.path.exists()


def test_features_outlast_a_touched_photo_but_not_a_changed_one(tmp_path):
    folder = write_discs(tmp_path / "discs", 3)
    (features := cached(folder).features_path("some")).write_text("kept")
    os.utime(folder / "1.png", (1, 1))
    assert cached(folder).features_path("some").read_text() == "kept"
    Image.new("RGB", (9, 9), "white").save(folder / "1.png")
    assert not cached(folder).features_path("some").exists() and not features.exists()


def test_pickles_admit_data_and_nothing_else(tmp_path):
    (tmp_path / "data").write_bytes(pickle.dumps([np.int64(3), "name"], protocol=2))
    (tmp_path / "code").write_bytes(pickle.dumps(os.getcwd))
    assert load_data_pickle(tmp_path / "data") == [3, "name"]
    with pytest.raises(ValueError, match="getcwd"):
        load_data_pickle(tmp_path / "code")


def test_rewritten_captions_are_short_true_and_name_the_class():
    record = Record(
        Path(), ("this bird is red with a black eye", "a red bird with a red crest"), ("northern cardinal",)
    )
    mixer, random = CaptionMixer([record, Record(Path(), ("a blue bird",) * 3)], 1), Random(0)
    drawn = {mixer.draw(record, random) for _ in range(1500)}
    assert {"a red bird", "a cardinal", "a northern cardinal", "a scarlet bird", "this bird is red"} <= drawn
    assert "a black bird" not in drawn


@needs_samples
def test_cub_with_either_split(tmp_path):
    train, test = (read_folder(SAMPLES / "birds", split) for split in ("train", "test"))
    assert len(train.records) + len(test.records) == 40 and not train.problems
    (first,) = (record for record in test.records if record.path.stem == "Black_Footed_Albatross_0002_55")
    assert (first.labels, first.box, len(first.captions)) == (("black footed albatross",), (14, 112, 388, 186), 10)
    folder = shutil.copytree(SAMPLES / "birds", tmp_path / "birds", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    shutil.copytree(SAMPLES / "birds-split-files", folder, dirs_exist_ok=True)
    train, test = ({r.labels for r in read_folder(folder, split).records} for split in ("train", "test"))
    assert ("laysan albatross",) in train and ("black footed albatross",) in test and not train & test
    assert len(load_data_pickle(folder / "train/class_info.pickle")) == 8855


@needs_samples
def test_oxford_and_coco():
    flowers = read_folder(SAMPLES / "flowers").records
    assert all(len(record.captions) == 10 for record in flowers) and ("class21",) in {r.labels for r in flowers}
    coco = [record for split in ("train", "test") for record in read_folder(SAMPLES / "coco", split).records]
    assert len(coco) == 40 and sum(not r.labels for r in coco) == 3 and max(len(r.labels) for r in coco) > 1


def test_coco_2014(tmp_path):
    for folder in ("annotations", "train2014"):
        (tmp_path / folder).mkdir()
    (tmp_path / "train2014/COCO_train2014_01.jpg").touch()
    table = {
        "images": [{"id": 1, "file_name": "COCO_train2014_01.jpg"}],
        "annotations": [{"image_id": 1, "caption": "A bus.\n"}],
    }
    (tmp_path / "annotations/captions_train2014.json").write_text(json.dumps(table))
    assert summary(read_folder(tmp_path)) == [("COCO_train2014_01.jpg", ("A bus.",), ())]

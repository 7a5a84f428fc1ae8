"""A file that is not UTF-8 is read right or refused."""

from pathlib import Path

import pytest

from erbench.core.encoding import choose_encoding, read_text
from erbench.errors import EncodingError

RUSSIAN = "Иван Петров, Мария Соколова, Олег Кузнецов, Анна Морозова"
WESTERN = "Renée Dubois, Jürgen Müller, François Lefèvre, José Peña, João Conceição"
JAPANESE = "佐藤 さくら, 鈴木 ひろし, 高橋 あきこ, 田中 まこと"


def table(names, rows_of_ascii=0):
    rows = ["Tom Hardy,called about the late delivery"] * rows_of_ascii + [f"{name},x" for name in names.split(", ")]
    return "id,name,note\r\n" + "".join(f"{number},{row}\r\n" for number, row in enumerate(rows))


@pytest.mark.parametrize("rows_of_ascii", [0, 1000])
@pytest.mark.parametrize(
    "cell",
    [
        WESTERN,
        "Zoë",
        "Zoë" + "\0" * 20,
        "Nicolò",
        "£12.50",
        "€5",
        "O’Brien",
        "Acme®",
        "a – b",
        "10 × 20",
        "Tour à Paris",
        "Bo\u00a0Kim",
    ],
)
def test_western_files_from_excel(cell, rows_of_ascii, write):
    text = table(cell, rows_of_ascii)
    assert read_text(write("in.csv", text.encode("cp1252"))) == text


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        *((RUSSIAN, encoding) for encoding in ("cp1251", "koi8-r", "cp866", "utf-16", "utf-16-be")),
        (WESTERN, "mac-roman"),
        ("Łukasz Wiśniewski, Małgorzata Dąbrowska, Paweł Woźniak", "cp1250"),
        ("Γιώργος Παπαδόπουλος, Ελένη Νικολάου", "cp1253"),
        ("Ayşe Yılmaz, Çağrı Doğan, Işıl Şahin", "cp1254"),
        (", ".join([JAPANESE] * 1001), "cp932"),
    ],
    ids=lambda value: value[:9],
)
def test_other_encodings_are_read_right_or_among_english_refused(names, encoding, write):
    assert read_text(write("in.csv", table(names).encode(encoding))) == table(names)
    text = table(names, 300)
    try:
        assert read_text(write("in.csv", text.encode(encoding))) == text
    except EncodingError as error:
        samples = [cells[0] for cells in error.samples.values()]
        assert names.split(", ")[0] in samples


@pytest.mark.parametrize("shift", ["", "x"])
def test_a_large_file_is_not_judged_by_half_a_letter(shift):
    text = shift + table(JAPANESE) + "さくらさくらさくらさくら," * 50_000
    assert choose_encoding(text.encode("cp932"), Path("in.csv")) == "cp932"


def test_spanish_is_not_taken_for_the_czech_that_it_resembles():
    content = table("Díaz Álamo, Román Sáenz, Adán Borrás, Julián Cabañas").encode("cp1252")
    with pytest.raises(EncodingError) as raised:
        choose_encoding(content, Path("in.csv"))
    assert "Julián Cabañas" in raised.value.samples["cp1252"]


def test_an_unsure_file_is_refused_with_its_readings():
    with pytest.raises(EncodingError, match=r"unsure.*--encoding") as raised:
        choose_encoding(table("Zoë Smith").encode("mac-roman"), Path("in.csv"))
    assert (raised.value.samples["mac-roman"], raised.value.samples["cp1252"]) == (["Zoë Smith"], ["Zo‘ Smith"])


@pytest.mark.parametrize("letters", ["М, Ж, Ж", "м, ж"])
def test_single_cyrillic_letters_are_not_taken_for_accents_or_another_script(letters):
    with pytest.raises(EncodingError):
        choose_encoding(table(letters).encode("cp1251"), Path("in.csv"))

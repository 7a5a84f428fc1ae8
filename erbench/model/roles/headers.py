"""What a column's header says of its role, in the common languages."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from erbench.model.roles.role import Role
from erbench.values.folding import without_accents

_NUMBER = "(no|nr|num|number|nummer|numero|id|ref|reference|code|szam|n)"
_BIRTH = "(birth|born|b|geburts?|naissance|nacimiento|nascita|nascimento|geboorte|szuletesi)"
_DATE = "(date|day|datum|fecha|data|tag|日期|дата)"
_DOCUMENT = (
    "(invoice|inv|order|po|transaction|txn|receipt|ticket|booking|payment|claim|bill|shipment|voucher|document|doc"
    "|rechnungs?|auftrags?|bestell|beleg|facture|commande|factura|pedido|fattura|ordine|fatura|factuur|szamla)"
)
# The first pattern that fits decides. A space stands for any gap between words or none, and each pattern must take
# whole words, so "e mail" fits "E-Mail", "email" and "eMail", and "tel" does not fit "hotel".
_PATTERNS: tuple[tuple[Role, str], ...] = (
    (
        "bookkeeping",
        "^(data )?(source|src|origin|quelle|fuente|fonte|batch|file|sheet|list|system)( (name|file|system"
        "|id))?$|guid|uuid"
        "|(row|record|rec|line|object) (id|no|number|num|key)|^(row|index|unnamed.*)$|time stamp|created"
        "|updated|modified"
        f"|imported|loaded|inserted|last (seen|login|update|contact|visit|purchase|{_DOCUMENT})|sign up"
        "|^(registered|joined)|(registered|joined)$"
        "|(registration|creation|entry|load|import|update) (date|dt|time)|erstellt|geandert|creado|cree"
        "|创建时间|更新时间",
    ),
    ("mail", "e mail|mail|courriel|correo|邮箱|電子郵件|电子邮件|メール|메일|이메일|почта"),
    ("other", "(mother|father|parent|spouse|guardian|kin|emergency|doctor|manager|agent)s?( s)?( name)?|user name"),
    ("other", "fax|telefax|website|web|url|homepage|ip|job|occupation|profession|position|salutation|prefix|anrede"),
    (
        "other",
        f"{_BIRTH} (place|city|town|state|country|ort|plaats|hely)|(place|city|country|lieu|lugar|luogo) .*{_BIRTH}",
    ),
    (
        "phone",
        "(tele|cell|mobile|home|work)? phone|tel|telefon(o|e|nummer|szam)?|telefoon|mobile?|cell|handy|movil|celular"
        "|portable|gsm|电话|電話|手机|手机号|電話番号|联系电话|전화|전화번호|телефон",
    ),
    ("age", "age|alter|edad|eta|idade|leeftijd|年龄|年齢|возраст"),
    ("birth_year", f"{_BIRTH} (year|yr|jahr|jaar|ev)|(year|annee|ano|anno) .*{_BIRTH}|yob|jahrgang"),
    ("birth_month", f"{_BIRTH} (month|monat|maand)|(month|mois|mes|mese) .*{_BIRTH}"),
    (
        "birth_date",
        f"{_BIRTH} {_DATE}|dob|d o b|birth|born|bday|geb|geboren|naissance|nacimiento|nascita|nascimento|szuletesi"
        "|urodzenia|narozeni|dogum|fodelsedatum|出生日期|生日|生年月日|생년월일|рождения",
    ),
    (
        "personal_number",
        "ssn|sin|nino|nhs|bsn|dni|nie|cpf|curp|pesel|taj|aadhaa?r|personnummer|soc sec|social security|passport"
        f"|national (id|insurance)|codice fiscale|(tax|personal|citizen|licen[cs]e|steuer) {_NUMBER}|身份证"
        "|身份证号|снилс",
    ),
    (
        "identifier",
        "vat|ust id|uid|tva|nif|cif|ein|duns|lei|abn|siren|siret|kvk|ean|upc|gtin|isbn|doi|isrc|bar code"
        f"|(company|charity|business) (registration )?{_NUMBER}",
    ),
    ("document_number", f"{_DOCUMENT} {_NUMBER}|{_NUMBER} (de )?{_DOCUMENT}|^{_DOCUMENT}$|发票号|订单号"),
    ("name_suffix", "suffix|sufx|generation"),
    ("middle_name", "(middle|midl|mid|second) (name|initial)s?|middle|initials?|m name|mi|patronymic|отчество"),
    (
        "given_name",
        "(first|given|fore|christian|f|nick) names?|(^|name )(first|given)$|vorname|prenom|voornaam|fornamn"
        "|fornavn|etunimi|keresztnev|imie|jmeno|primer nombre|primeiro nome|^(名|имя)$",
    ),
    (
        "family_name",
        "(last|family|sur|l|maiden|married) names?|(^|name )(last|family|maiden)$"
        "|nachname|familienname|geburtsname|nom de famille"
        "|apellidos?|cognome|sobrenome|achternaam|efternamn|etternavn|sukunimi|vezeteknev|nazwisko|prijmeni|soyadi?"
        "|^(姓|фамилия)$",
    ),
    ("gender", "gender|sex|geschlecht|sexe|sexo|sesso|geslacht|plec|性别|性別|성별|пол"),
    ("latitude", "lat|latitude|latitud|breitengrad|纬度|широта"),
    ("longitude", "lon|lng|long|longitude|longitud|langengrad|经度|долгота"),
    (
        "postcode",
        "zip( code)?|post(al)? code|postal$|plz|postleitzahl|code postal|codigo postal|cap|cep|cp"
        "|iranyitoszam|kod pocztowy"
        "|邮编|郵便番号|индекс",
    ),
    ("house", f"(house|street|building|haus|huis|haz) {_NUMBER}|^(house|civico|门牌号|дом)$"),
    ("unit", f"^(unit|apt|apartment|flat|suite|room|floor|wohnung|etage|piso|appartement|квартира)( {_NUMBER})?$"),
    (
        "town",
        "city|town|suburb|locality|municipality|village|ort|stadt|wohnort|ville|commune|ciudad|localidad|citta|comune"
        "|cidade|(woon)? plaats|varos|miasto|城市|市区町村|город",
    ),
    (
        "region",
        "state|province|county|country|region|district|(bundes)? land|pays|pais|provincia|estado|省|省份"
        "|都道府県|область",
    ),
    (
        "address",
        "address|addr|street|road|adresse?|anschrift|strasse|rue|direccion|calle|domicilio|indirizzo|via|endereco|rua"
        "|morada|straat|utca|lakcim|ulica|地址|住址|住所|주소|адрес|улица",
    ),
    (
        "model_code",
        f"sku|mpn|asin|model|modell|(model|part|item|article|artikel|product) {_NUMBER}|型号",
    ),
    (
        "variant",
        "colou?r|size|variant|flavou?r|capacity|edition|version|episode|season|farbe|grosse|couleur|taille|talla|colore"
        "|taglia|cor|tamanho|kleur|maat|颜色|尺码|цвет|размер",
    ),
    (
        "amount",
        "amount|price|total|cost|sum|fee|net|gross|betrag|preis|summe|montant|prix|importe|precio|importo|prezzo|valor"
        "|preco|bedrag|prijs|osszeg|kwota|cena|金额|价格|金額|сумма|цена",
    ),
    (
        "event_date",
        f"^{_DATE}$|{_DOCUMENT} {_DATE}|{_DATE} (de )?{_DOCUMENT}|(due|event|visit|sale|purchase|posting) date",
    ),
    ("year", "year|yr|jahr|annee|ano|anno|jaar|年份|год"),
    ("date", f"{_DATE}|year"),
    (
        "container",
        "authors?|artists?|editors?|creators?|album|journal|venue|publication|book title|publisher|series|conference"
        "|brand|manufacturer|maker|make|autor(en|es)?|auteurs?|verlag|marke|hersteller|marque|marca|作者|品牌|автор",
    ),
    ("text", "description|descr?|abstract|summary|notes?|comments?|remarks?|beschreibung|descripcion|描述|описание"),
    (
        "organisation",
        "company|organi[sz]ation|org|business|firm|firma|employer|vendor|supplier|unternehmen|entreprise|societe"
        "|raison sociale|empresa|razon social|azienda|bedrijf|ceg|公司|公司名称|会社名|компания"
        "|(site|store|shop|school|restaurant|facility|place|hotel|branch) name",
    ),
    (
        "title",
        "title|titel|titre|titulo|titolo|headline|bezeichnung|designation|标题|商品名称|название"
        "|^(product|item|article|artikel|produkt|produit|producto)( name)?$",
    ),
    (
        "full_name",
        "names?|nom|nombre|nome|naam|nev|namn|navn|姓名|氏名|名前|名称|이름|성명|фио"
        "|full name|^(customer|client|person|patient|member|kunde|cliente)( name)?$",
    ),
)
_COMPILED = [(role, re.compile(rf"(?<!\S)(?:{pattern.replace(' ', ' ?')})(?!\S)")) for role, pattern in _PATTERNS]

_ADDRESS_PARTS: tuple[Role, ...] = ("address", "house", "postcode", "town", "unit", "region", "latitude", "longitude")
"""From the one that tells the most about the others."""
_ADDRESS_WORDS = "|".join(
    f"(?P<{role}>{pattern.pattern.replace('^', '')})" for role, pattern in _COMPILED if role in _ADDRESS_PARTS
)
_FILLERS = frozenset({"line", "name", "code", "no", "nr", "number", "of", "de"})


def header_roles(header: str) -> list[Role]:
    """The roles that a header names, the likeliest first. The cells decide which of them, if any, the column has.

    >>> header_roles("BirthDate"), header_roles("E-Mail-Adresse"), header_roles("c7")
    (['birth_date', 'date'], ['mail', 'address'], [])
    """
    words = header_words(header)
    return list(dict.fromkeys(role for role, pattern in _COMPILED if pattern.search(words)))


def addresses_among(headers: Iterable[str]) -> list[tuple[str, ...]]:
    """The headers that are parts of one address, for each address, with the street first.

    Parts belong together when their other words are the same. Numbers count only where they tell towns apart.

    >>> addresses_among(["Town", "Address 1", "Address 2", "ship_street", "ship_zip", "order_state"])
    [('Address 1', 'Address 2', 'Town'), ('ship_street', 'ship_zip')]
    """
    parts = {header: part for header in headers if (part := _address_part(header))}
    are_numbered = any(numbers and role in ("town", "postcode") for role, _, numbers in parts.values())
    addresses = defaultdict(list)
    for header in sorted(parts, key=lambda header: _ADDRESS_PARTS.index(parts[header][0])):
        _, others, numbers = parts[header]
        addresses[others, numbers * are_numbered].append(header)
    # A unit and a state alone may be a measure and a status.
    return [
        tuple(group) for group in addresses.values() if len(group) > 1 and parts[group[0]][0] not in ("unit", "region")
    ]


def _address_part(header: str) -> tuple[Role, frozenset[str], tuple[str, ...]] | None:
    """The part of an address that a header names last, its other words, and its numbers."""
    words = header_words(header).split()
    text = " ".join(word for word in words if not word.isdigit())
    roles = [role for match in re.finditer(_ADDRESS_WORDS, text) for role in _ADDRESS_PARTS if match[role]]
    others = frozenset(re.sub(_ADDRESS_WORDS, "", text).split()) - _FILLERS
    return (roles[-1], others, tuple(filter(str.isdigit, words))) if roles else None


def header_words(header: str) -> str:
    """A header as plain words, parted where its letter case or its script of digits changes."""
    last_part = header.rpartition("/")[2] if "://" in header else header  # a URI names a property by its end
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", without_accents(pl.Series([last_part]))[0])
    return " ".join(re.findall(r"[^\W_]+", apart.lower()))

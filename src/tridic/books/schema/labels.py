"""The three labels of a book, and how to choose them."""

TEXTBOOK = ("ano", "ne")
SUBJECTS = (
    "Angličtina",
    "Biologie a přírodopis",
    "Český jazyk a literatura",
    "Chemie",
    "Dějepis",
    "Ekonomie a účetnictví",
    "Francouzština",
    "Fyzika a geologie",
    "Hudební výchova",
    "Informatika",
    "Italština",
    "Matematika a geometrie",
    "Medicína a ošetřovatelství",
    "Němčina",
    "Ostatní",
    "Ostatní jazyky",
    "Prvouka",
    "Ruština",
    "Španělština",
    "Stavebnictví",
    "Technika a strojírenství",
    "Vlastivěda",
    "Výtvarná výchova",
    "Základy společenských věd",
    "Zeměpis",
)
# From the lowest to the highest, which settles ties.
LEVELS = ("1. stupeň ZŠ", "2. stupeň ZŠ", "Střední škola", "Jazyková škola a samostudium", "Autoškola")
FOREIGN_LANGUAGES = ("Angličtina", "Francouzština", "Italština", "Němčina", "Ostatní jazyky", "Ruština", "Španělština")
GRADES = tuple("123456789")
KINDS = (
    "učebnice",
    "pracovní sešit",
    "metodika",
    "klíč",
    "čítanka",
    "sbírka úloh",
    "testy",
    "přehled",
    "atlas",
    "slovník",
    "audio",
)
CHOICES = {"textbook": TEXTBOOK, "subject": SUBJECTS, "level": LEVELS}
DETAILS = {"grade": GRADES, "kind": KINDS}  # Of a textbook. They are read by rules, and not learnt.

# The lines of instructions for labellers. They are in Czech, like the labels and the books.
DEFINITIONS = (
    "CO JE UČEBNICE",
    "Kniha, která vznikla proto, aby látku vykládala nebo procvičovala, a zjevně se z ní učí",
    "na základní či střední škole, na učilišti, v autoškole, v jazykovém kurzu nebo při samostudiu jazyka.",
    "Je česky. Učebnice jazyka může být celá v jazyce, který učí; slovenská učebnice matematiky se nepočítá.",
    "",
    "ANO",
    "• pracovní sešity, cvičebnice a sbírky úloh",
    "• obecné slovníky a přehledy mluvnice, které využije žák nebo student jazyka",
    "• školní atlasy a počítačové příručky psané pro školy",
    "• příručky pro učitele ke konkrétní učebnici nebo řadě",
    "• knihy pro předškoláky, pokud slouží i v první třídě",
    "",
    "NE",
    "• skripta a jiné knihy pro vysoké školy, odborné slovníky (lékařský, ekonomický)",
    "• encyklopedie a populárně naučné knihy a atlasy",
    "• zjednodušená četba, jazykové křížovky, konverzace a průvodce na cesty",
    "• knihy jen pro předškoláky, včetně přípravy na školu",
    "• počítačové příručky pro veřejnost a metodiky, které k žádné učebnici nepatří",
    "",
    "PŘEDMĚT A ÚROVEŇ",
    "Ostatní: předmět, který v nabídce není (třeba cukrářství), nebo několik předmětů v jedné knize.",
    "Ostatní jazyky: každý cizí jazyk, který nemá v nabídce vlastní položku.",
    "Střední škola: gymnázia, odborné školy i učiliště.",
    "Jazyková škola a samostudium: jazykové učebnice, které nejsou psané pro školy,",
    "a také slovníky a přehledy mluvnice cizích jazyků.",
    "",
    "KDYŽ SE NEMŮŽETE ROZHODNOUT",
    "Učebnice, nebo ne? Zvolte ano.",
    "Nejasný předmět? Zvolte Ostatní.",
    f"Dvě úrovně? Zvolte tu, která je v této řadě dál: {', '.join(LEVELS)}.",
)
GUIDELINES = (
    "JAK VYPLŇOVAT",
    "Ve sloupci textbook vyberte ano, nebo ne. Jen u učebnic pak vyberte předmět (subject) a úroveň (level).",
    "Řádky můžete řadit a filtrovat. Řádek, který necháte prázdný, se při učení přeskočí.",
    "Když název a popis nestačí, dohledejte knihu podle ISBN; napoví i obálka nebo kategorie v obchodě.",
    "",
    *DEFINITIONS,
)

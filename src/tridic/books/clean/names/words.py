"""Words that tell which part of a name is which. All are folded: in lower case, without diacritics."""

import re
from functools import lru_cache

from tridic.text.accents import fold


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


GIVEN_NAMES = _words(
    """
    adam adolf albert ales alexander alexandr alexej alois andrej antonin arnost artur augustin bedrich blahoslav
    bohdan bohumil bohumir bohuslav boleslav boris borivoj bretislav bronislav cenek ctibor ctirad cyril dalibor dan
    daniel david denis dominik drahomir drahoslav dusan eduard egon emanuel emil erik evzen ferdinand filip frantisek
    gabriel gustav hanus herbert hubert hugo hynek igor ilja ivan ivo jachym jakub jan jaromir jaroslav jindrich jiri
    jonas josef jozef julius juraj kamil karel karol krystof kvetoslav ladislav leo leopold leos libor lubomir lubor
    lubos ludek ludvik lukas lumir marcel marek marian martin matej matous matyas michael michal mikulas milan milos
    miloslav miroslav mojmir norbert oldrich oleg ondrej oskar ota otakar oto otokar otto patrik pavel pavol peter
    petr premysl prokop radek radim radko radomir radoslav radovan rene richard robert robin roman rostislav rudolf
    samuel simon slavomir stanislav stefan stepan svatopluk tadeas teodor tibor tomas vaclav viktor vilem vit
    vitezslav vladimir vladislav vlastimil vlastislav vojtech vratislav zbynek zbysek zdenek
    adela adriana agata alena alexandra alice alzbeta andrea aneta anezka anna barbara barbora beata blanka blazena
    bohdana bohumila bohuslava bozena dagmar dana daniela danuse darina denisa diana dita dominika dorota drahomira
    edita elena eliska ema emilie erika eva frantiska gabriela hana hedvika helena ilona irena iva ivana iveta ivona
    jana jarmila jaroslava jindra jindriska jirina jitka johana jolana judita julie kamila karin karla karolina
    katarina katerina klara kristina kristyna kveta kvetoslava kvetuse ladislava lenka leona libuse linda lucie ludmila
    lydie magda magdalena marcela maria marie marketa marta martina michaela milada milena miloslava miluse miriam
    miroslava monika nada nadezda natalie nela nikola nina olga pavla pavlina petra radana radka radmila radoslava
    regina renata romana ruzena sabina sandra sara sarka silvie simona sona stanislava stepanka svatava sylva tana
    tatana tereza vendula vera veronika viktorie vladimira vlasta zaneta zdena zdenka zita zlata zofie zora zuzana
    aaron agatha alan alex alfred amy andreas andrew andy ann anne anthony antoine arthur astrid barry ben benjamin
    bernard betty bill bob brad brian bruce carl carlos carol catherine charles charlotte chris christian christine
    christopher claire colin craig dave deborah dennis don donald doug douglas edgar edward elizabeth emily emma eric
    ernest francis francois frank franz fred friedrich gary george gerald greg gregory hans harry heinrich helen henri
    henry hermann ian isaac jack jacques james jane janet jason jean jeff jeffrey jennifer jeremy jerry jessica jim
    joanne joe johann johannes john jon jonathan jose joseph joshua juan judith jules julia karen karl kate katherine
    kathy keith ken kenneth kevin klaus larry laura lisa liz louis luis margaret mario mark mary matt matthew michel
    mike nancy neil nicholas nick oscar patricia patrick paul philip pierre rachel ralph raymond rebecca rick rob roger
    ronald ruth ryan sam sarah scott sean sharon stephen steve steven sue susan terry thomas tim timothy tom tony
    victor walter wayne william wolfgang
    """
)
# Given names that are common surnames too, so that "Kingsley Martin" is not turned round.
ALSO_SURNAMES = _words(
    """
    adam alexander arthur barry benjamin bernard bruce charles christian craig daniel david dennis douglas francis frank
    george gregory henry herbert james jean joseph keith leopold louis martin michael michel neil patrick paul raymond
    richard robert ryan samuel scott simon terry thomas walter wayne
    """
)
# Common Czech surnames that their endings do not give away.
_SURNAMES = _words(
    """
    svoboda prochazka kucera horak nemec hajek kral jelinek ruzicka benes fiala dolezal zeman kolar navratil urban vanek
    blazek kriz kovar kratochvil bartos musil simek soukup holub kadlec stanek dostal moravec valenta sykora krejci
    mares blaha matousek pospisil riha bures liska masek dusek janda nemecek hruska beran toman machacek vavra smid
    """
)
_SURNAME_ENDING = re.compile(r"(?:ová|sk[ýá]|ck[ýá]|ý|ák|ček|ík|[lnr]á)$", re.I)

PARTICLES = _words("van von de der den del della di da du dos la le el al ten ter ze z zu af bin ibn")
# Each word for a generation, and how it is written after a name.
GENERATIONS = {
    **dict.fromkeys(("ml", "mladsi", "fils"), "ml."),
    **dict.fromkeys(("st", "starsi", "pere"), "st."),
    **dict.fromkeys(("jr", "junior"), "Jr."),
    **dict.fromkeys(("sr", "senior"), "Sr."),
    **{numeral: numeral.upper() for numeral in ("ii", "iii", "iv")},
}
ORGANISATION = re.compile(
    r"\b(?:ústav|univer[sz]it\w+|fakult\w+|akademie|ministerstvo|muzeum|museum|společnost|sdružení|spolek|asociace"
    r"|centrum|institut\w*|nakladatelství|redakce|knihovna|škola|gymnázium|svaz|církev|inc|ltd|llc|corp|corporation"
    r"|company|gmbh|group|project|association|society|committee|council|team|staff|publishing|interactive|technologies"
    r"|systems|s\.r\.o)\b",
    re.I,
)


@lru_cache(maxsize=1 << 16)
def is_given_name(word: str) -> bool:
    return fold(word) in GIVEN_NAMES


@lru_cache(maxsize=1 << 16)
def is_surname(word: str) -> bool:
    """Whether a word is surely a surname. Most surnames cannot be told."""
    folded = fold(word)
    return folded not in GIVEN_NAMES and (folded in _SURNAMES or bool(_SURNAME_ENDING.search(word)))

"""Tells from a folder's name what its mail teaches."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from typing import Literal

from spamnb.regex import regex


class Role(Enum):
    KEPT = "kept"
    JUNK = "junk"
    TRASH = "trash"
    DRAFTS = "drafts"
    SENT = "sent"
    NOT_MAIL = "not received mail"
    DOUBTFUL = "perhaps junk"
    COPIES = "copies from other folders"

    @property
    def label(self) -> Literal["ham", "spam"] | None:
        if self is Role.KEPT:
            return "ham"
        return "spam" if self is Role.JUNK else None


_NAMES = {
    Role.JUNK: """
        Junk, Junk Mail, Junk Email, Junkbox, Spam, Spams, Spam Mail, Spambox, Bulk, Bulk Mail,
        Learn Spam, Train Spam, Missed Spam, Confirmed Spam, Caught Spam, Probably Spam,
        Spamverdacht, Unerwünscht, Unerwünschte Mails, Courrier indésirable, Courriers indésirables,
        Indésirable, Indésirables, Éléments indésirables, Pourriel, Pourriels, Correo no deseado,
        No deseado, No deseados, Correo basura, Correu brossa, Posta indesiderata,
        Indesiderata, Lixo eletrônico, Lixo electrónico, Email de Lixo, Correio não solicitado,
        Ongewenste e-mail, Ongewenste mail, Ongewenste post, Ongewenst, Skräppost, Skräp,
        Uønsket e-post, Uønsket mail, Uønsket post, Uønsket, Søppelpost, Roskaposti, Rämpspost,
        Wiadomości-śmieci, Niechciane, Nevyžádaná pošta, Nevyžádaná, Levélszemét, E-mail nedorit,
        Neželjena pošta, Neželena pošta, Gereksiz, Gereksiz E-posta, Önemsiz, İstenmeyen,
        İstenmeyen Posta, Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία, Спам, Нежелательная почта,
        Нежелательные, Небажана пошта, Нежелана поща, דואר זבל, ספאם, البريد العشوائي,
        بريد إلكتروني غير هام, الرسائل غير المرغوب فيها, هرزنامه, स्पैम, जंक ईमेल, 垃圾邮件, 垃圾郵件,
        垃圾信件, 迷惑メール, スパム, 스팸, 스팸함, 스팸편지함, 스팸메일함, 정크, 정크 메일,
        อีเมลขยะ, จดหมายขยะ, สแปม, Thư rác, Email Sampah""",
    Role.TRASH: """
        Trash, Bin, Deleted, Deleted Items, Deleted Messages, Wastebasket, Recycle Bin, Expunged,
        Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Corbeille, Éléments supprimés,
        Papelera, Elementos eliminados, Paperera, Cestino, Posta eliminata, Lixeira,
        Itens Excluídos, Itens Eliminados, Prullenbak, Prullenmand, Verwijderde items, Papperskorg,
        Papperskorgen, Borttaget, Borttagna objekt, Papirkurv, Slettet post, Slettede elementer,
        Roskakori, Poistetut, Prügikast, Kosz, Elementy usunięte, Koš, Odstraněná pošta, Kuka,
        Törölt elemek, Coș de gunoi, Smeće, Çöp, Çöp Kutusu, Silinmiş Öğeler, Κάδος απορριμμάτων,
        Διαγραμμένα, Корзина, Удаленные, Кошик, Видалені, Кошче, אשפה, פריטים שנמחקו, المهملات,
        سلة المهملات, العناصر المحذوفة, ट्रैश, 已删除, 已删除邮件, 废件箱, 废纸篓, 垃圾桶, 刪除的郵件,
        ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운 편지함, ถังขยะ, Thùng rác, Sampah""",
    Role.DRAFTS: """
        Drafts, Draft, Postponed, Templates, Outbox, Unsent Messages, Entwürfe, Entwurf, Vorlagen,
        Postausgang, Brouillons, Brouillon, Boîte d'envoi, Borradores, Borrador, Bandeja de salida,
        Esborranys, Bozze, Posta in uscita, Rascunhos, Concepten, Utkast, Kladder, Kladd,
        Luonnokset, Mustandid, Robocze, Wersje robocze, Kopie robocze, Szkice, Koncepty,
        Piszkozatok, Ciorne, Skice, Taslaklar, Πρόχειρα, Черновики, Исходящие, Чернетки, Чернови,
        טיוטות, المسودات, مسودات, ड्राफ़्ट, 草稿, 草稿箱, 草稿夹, 发件箱, 下書き, 임시보관함,
        ร่างจดหมาย, แบบร่าง, Thư nháp, Draf""",
    Role.SENT: """
        Sent, Sent Items, Sent Mail, Sent Messages, Gesendet, Gesendete Elemente, Gesendete Objekte,
        Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviado, Enviadas, Enviats,
        Elementos enviados, Itens Enviados, E-mails enviados, Inviata, Inviati, Posta inviata,
        Verzonden, Verzonden items, Verzonden berichten, Skickat, Skickade objekt, Sendt,
        Sendt post, Sendte elementer, Lähetetyt, Saadetud, Wysłane, Elementy wysłane, Odeslané,
        Odeslaná pošta, Elküldött, Elküldött elemek, Trimise, Poslano, Gönderilenler,
        Gönderilmiş Öğeler, Gönderilmiş Postalar, Απεσταλμένα, Отправленные, Надіслані, Изпратени,
        נשלח, דואר יוצא, פריטים שנשלחו, البريد المرسل, العناصر المرسلة, भेजे गए, 已发送, 已发送邮件,
        已发邮件, 寄件備份, 已傳送, 送信済み, 送信済みアイテム, 送信済みメール, 送信済みトレイ,
        보낸편지함, 보낸메일함, ส่งแล้ว, Đã gửi, Thư đã gửi, Terkirim""",
    # Junk in one program, and trash in another.
    Role.DOUBTFUL: "Basura, Lixo, 垃圾箱",
    Role.NOT_MAIL: "Notes, Calendar, Contacts, Tasks, Chat, Chats, Sync Issues, RSS Feeds",
    Role.COPIES: """
        All Mail, Alle Nachrichten, Tous les messages, Tutti i messaggi, Todos os e-mails,
        Alle e-mail, Вся почта, 所有邮件, すべてのメール""",
    # People keep the filter's mistakes under such a name, often inside the junk folder.
    Role.KEPT: """
        Ham, Not Spam, No Spam, Non Spam, Not Junk, Non Junk, Learn Ham, Train Ham, Innocent,
        False Positive, False Positives, Kein Spam""",
}
# Exchange shows its calendar, contacts, tasks, notes, journal, chats, feeds and logs as folders,
# in the mailbox's language. Further down, such a name is a person's own.
_EXCHANGE_NAMES = """
    Journal, Conversation History, Suggested Contacts, RSS Subscriptions,
    Kalender, Kontakte, Aufgaben, Notizen, Synchronisierungsprobleme, Verlauf der Unterhaltung,
    Aufgezeichnete Unterhaltungen, Vorgeschlagene Kontakte, RSS-Abonnements,
    Calendrier, Tâches, Historique des conversations, Problèmes de synchronisation, Flux RSS,
    Calendario, Contactos, Tareas, Notas, Diario, Historial de conversaciones,
    Problemas de sincronización, Fuentes RSS, Calendari, Contactes, Tasques, Diari,
    Contatti, Attività, Note, Cronologia conversazioni, Problemi di sincronizzazione, Feed RSS,
    Contatos, Tarefas, Anotações, Histórico de Conversa, Problemas de Sincronização,
    Agenda, Contactpersonen, Taken, Notities, Logboek, Dagboek, Gesprekgeschiedenis,
    Synchronisatieproblemen,
    Kontakter, Uppgifter, Anteckningar, Konversationshistorik, Synkroniseringsproblem,
    Opgaver, Noter, Oppgaver, Notater, Logg, Samtalelogg, Synkroniseringsproblemer,
    Kalenteri, Yhteystiedot, Tehtävät, Muistilaput, Muistiinpanot, Päivyri, Synkronointiongelmat,
    Kalendarz, Kontakty, Zadania, Notatki, Dziennik, Historia konwersacji,
    Problemy z synchronizacją, Kalendář, Úkoly, Úlohy, Poznámky, Deník, Denník,
    Naptár, Névjegyek, Névjegyalbum, Feladatok, Feljegyzések, Napló,
    Persoane de contact, Activități, Jurnal, Koledar, Stiki, Opravila, Kontakti, Zadaci, Dnevnik,
    Takvim, Kişiler, Görevler, Notlar, Günlük, Ημερολόγιο, Επαφές, Εργασίες, Σημειώσεις, Χρονικό,
    Календарь, Контакты, Задачи, Заметки, Дневник, Журнал, Журнал бесед, Ошибки синхронизации,
    Календар, Контакти, Завдання, Нотатки, Бележки, לוח שנה, אנשי קשר, משימות, פתקים, יומן,
    التقويم, جهات الاتصال, المهام, الملاحظات, دفتر اليومية,
    日历, 联系人, 任务, 便笺, 日记, 对话历史记录, 同步问题, 行事曆, 連絡人, 記事, 日誌,
    予定表, 連絡先, タスク, メモ, ジャーナル, 会話の履歴, 同期の問題,
    일정, 연락처, 작업, 메모, 업무 일지, ปฏิทิน, ที่ติดต่อ, Lịch, Danh bạ, Kontak, Tugas, Catatan"""
_INBOX_NAMES = """
    Inbox, Posteingang, Boîte de réception, Bandeja de entrada, Posta in arrivo, Caixa de entrada,
    Postvak IN, Входящие, 收件箱, 收件匣, 受信トレイ, 받은편지함"""


def _letters(name: str) -> str:
    """A name without what varies in it: case, accents, spaces, signs, years and counters."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", name.casefold())))


_ROLES = {_letters(name): role for role, names in _NAMES.items() for name in names.split(",")}
_INBOXES = {_letters(name) for name in _INBOX_NAMES.split(",")}
_OF_EXCHANGE = {_letters(name) for name in _EXCHANGE_NAMES.split(",")}
# Some servers keep every folder under one of these.
_GMAIL = ("[gmail]", "[google mail]")
_NAMESPACES = {*_INBOXES, "gmail", "googlemail"}
# A name such as "Old spam" does not prove that the mail is spam, but it must not be taught as ham.
_HINT_OF_JUNK = regex(
    r"(?<![^\W\d_])(?:spam|junk|спам|phishing|quarant(?:i|ä|ai)ne|werbung)(?![^\W\d_])"
)


def decode_folder_name(name: str) -> str:
    """Undo IMAP's modified UTF-7 (RFC 3501, section 5.1.3), where the name has any."""

    def decode(run: re.Match[str]) -> str:
        with suppress(UnicodeError):
            return f"+{run[1].replace(',', '/')}-".encode().decode("utf-7") if run[1] else "&"
        return run[0]

    return re.sub(r"&([A-Za-z0-9+,]*)-", decode, name)


def is_inbox(name: str) -> bool:
    return _letters(name) in _INBOXES


def is_usual_folder(name: str) -> bool:
    """Whether mail programs call a folder so, which sets it apart from an account."""
    top, *below = _levels(name) or [""]
    if is_inbox(top) or top in _GMAIL:
        return True
    # Addresses such as contacts@ and notes@ are common.
    return not below and _ROLES.get(_letters(top)) not in (None, Role.NOT_MAIL, Role.COPIES)


def is_called(folder: str, name: str) -> bool:
    """Whether a user who says `name` means this folder, or one that holds it."""
    return f"/{'/'.join(_levels(name))}/" in f"/{'/'.join(_levels(folder))}/"


@lru_cache(maxsize=4096)
def role_of(
    folder: str, junk_folders: tuple[str, ...] = (), uses: tuple[tuple[str, Role], ...] = ()
) -> Role:
    """The role of a folder whose levels are parted by "/" or ".". Subfolders inherit it.

    `uses` are the folders whose role the server has declared.
    """
    role, at_top = Role.KEPT, True
    levels = _levels(folder)
    declared = {tuple(_levels(name)): use for name, use in uses}
    for depth, level in enumerate(levels, 1):
        name = _letters(level)
        if any(_levels(junk) == levels[:depth][-len(_levels(junk)) :] for junk in junk_folders):
            role = Role.JUNK
        elif use := declared.get(tuple(levels[:depth])):
            role = use
        elif depth == 1 and name in _OF_EXCHANGE:
            role = Role.NOT_MAIL
        elif depth == 2 and levels[0] in _GMAIL and name not in _ROLES:
            # All Mail, Important and Starred, in any language. They hold sent mail too.
            role = Role.COPIES
        elif role is Role.KEPT and name not in _ROLES and _HINT_OF_JUNK.search(level):
            role = Role.DOUBTFUL
        elif _ROLES.get(name) is not Role.JUNK:
            role = _ROLES.get(name, role)
        elif role is Role.KEPT:
            # "Lists/Spam" may well be a mailing list about spam.
            role = Role.JUNK if at_top else Role.DOUBTFUL
        if role.label is None and role is not Role.DOUBTFUL:
            break
        at_top = at_top and name in _NAMESPACES
    return role


def folder_of_labels(labels: Sequence[str], junk_folders: tuple[str, ...]) -> str:
    """Of a Gmail message's labels, the one that decides what it teaches."""
    roles = {role_of(label, junk_folders): label for label in labels}
    for role in (Role.TRASH, Role.DRAFTS, Role.SENT, Role.JUNK, Role.NOT_MAIL, Role.DOUBTFUL):
        if role in roles:
            return roles[role]
    return next(filter(is_inbox, labels), "Archive")


def _levels(folder: str) -> list[str]:
    text = unicodedata.normalize("NFC", decode_folder_name(folder)).casefold()
    return [level for level in re.split(r"[./]", text) if level]

"""The database's format. Version N is what the first N migrations make; never edit one."""

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE items (
        id TEXT PRIMARY KEY,
        account TEXT NOT NULL,
        kind TEXT NOT NULL,
        phase TEXT NOT NULL,
        ending TEXT NOT NULL DEFAULT '',
        digest TEXT NOT NULL,
        content_key TEXT NOT NULL,
        staging TEXT NOT NULL,
        created REAL NOT NULL,
        expires REAL NOT NULL,
        closed REAL,
        approver TEXT NOT NULL DEFAULT '',
        lease TEXT NOT NULL DEFAULT '',
        lease_until REAL NOT NULL DEFAULT 0,
        nonce TEXT NOT NULL DEFAULT '',
        facts BLOB NOT NULL
    );
    CREATE INDEX items_by_phase ON items (phase, closed);
    CREATE INDEX items_by_age ON items (created);

    CREATE TABLE steps (
        item TEXT NOT NULL REFERENCES items ON DELETE CASCADE,
        position INTEGER NOT NULL,
        state TEXT NOT NULL,
        at REAL NOT NULL,
        fingerprint TEXT NOT NULL,
        facts BLOB NOT NULL,
        content BLOB,
        PRIMARY KEY (item, position)
    );
    CREATE INDEX steps_by_fingerprint ON steps (fingerprint);
    CREATE INDEX steps_by_state ON steps (state, at);

    CREATE TABLE spending (
        account TEXT NOT NULL,
        family TEXT NOT NULL,
        at REAL NOT NULL,
        amount INTEGER NOT NULL,
        item TEXT NOT NULL
    );
    CREATE INDEX spending_by_window ON spending (account, family, at, amount);

    CREATE TABLE own_mail (
        account TEXT NOT NULL,
        fence TEXT NOT NULL,
        draft_id TEXT NOT NULL,
        message_id TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        masked INTEGER NOT NULL,
        at REAL NOT NULL,
        PRIMARY KEY (account, fence, draft_id, message_id)
    );

    CREATE TABLE audit (
        at REAL NOT NULL,
        account TEXT NOT NULL,
        action TEXT NOT NULL,
        outcome TEXT NOT NULL,
        item TEXT NOT NULL,
        digest TEXT NOT NULL,
        recipients TEXT NOT NULL,
        subject TEXT NOT NULL
    );
    CREATE INDEX audit_by_age ON audit (at);

    CREATE TABLE switches (name TEXT PRIMARY KEY);
    """,
    """
    CREATE INDEX spending_by_item ON spending (account, family, item);
    CREATE INDEX own_mail_by_draft ON own_mail (account, draft_id);
    CREATE INDEX own_mail_by_fingerprint ON own_mail (account, fence, fingerprint);
    """,
    """
    CREATE TABLE quota (
        account TEXT NOT NULL,
        expires INTEGER NOT NULL,
        kind TEXT NOT NULL,
        units INTEGER NOT NULL,
        PRIMARY KEY (account, expires, kind)
    ) WITHOUT ROWID;
    """,
    """
    ALTER TABLE items ADD COLUMN run_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE steps ADD COLUMN run_at REAL NOT NULL DEFAULT 0;
    ALTER TABLE audit ADD COLUMN actor TEXT NOT NULL DEFAULT '';
    UPDATE items SET run_at = max(created, lease_until - 30)
        WHERE phase IN ('running', 'stalled');
    UPDATE steps SET state = 'unknown'
        WHERE state = 'pending' AND item IN (SELECT id FROM items WHERE kind = 'edit');
    """,
    """
    ALTER TABLE audit ADD COLUMN client TEXT NOT NULL DEFAULT '';
    ALTER TABLE audit ADD COLUMN details BLOB;
    """,
)

-- A database as the first release writes it. Later releases must open it, so it never changes.
PRAGMA application_id = 2020631412;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE events (
    experiment INTEGER NOT NULL REFERENCES experiments ON DELETE CASCADE,
    phase TEXT NOT NULL, seq INTEGER NOT NULL, tick_type TEXT NOT NULL, event TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,'Train',2,'EPOCH','[2,"Train","EPOCH",1,{"loss":0.5,"tokens":{"\ud800":"0x400000000000000000"}}]');
INSERT INTO "events" VALUES(1,'Valid',3,'EPOCH','[3,"Valid","EPOCH",1,{"acc":0.75,"gap":Infinity}]');
INSERT INTO "events" VALUES(1,'Test',4,'EPOCH','[4,"Test","EPOCH",0,{"acc":0.8,"best.class":"\u00e9"}]');
INSERT INTO "events" VALUES(2,'Train',2,'STEP','[2,"Train","STEP",2,{"loss":0.9}]');
CREATE TABLE experiments (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL, eid TEXT NOT NULL, sha1 TEXT NOT NULL, dataset TEXT NOT NULL, label TEXT NOT NULL,
    username TEXT NOT NULL, hostname TEXT NOT NULL, date TEXT NOT NULL, status TEXT NOT NULL, heartbeat REAL,
    run_dir TEXT, checkpoint TEXT, git_commit TEXT, version TEXT NOT NULL, seq INTEGER NOT NULL,
    goals TEXT NOT NULL, progress TEXT NOT NULL, notes TEXT NOT NULL, config TEXT NOT NULL,
    UNIQUE (task, eid)
);
INSERT INTO "experiments" VALUES(1,'classify','6b2e42e208e5f5bbf7833b87','b025b4651e3d8cc2b85a1b79509898e13b711291','trec','baseline','user1','host1','2026-12-25T10:18:10.401111','finished',1.79819389045033931734e+09,'/runs/1','/models/1.zip',NULL,'reporting-hooks',4,'{"gap":"min"}','{"first_epochs":{"Train":2,"Valid":3,"Test":4},"trails":{"Train":[1],"Valid":[1],"Test":[1]},"given":{"label":"baseline","username":"user1"}}','{"parameters":1234}','{"task":"classify","dataset":"trec","lr":0.01}');
INSERT INTO "experiments" VALUES(2,'classify','6b2e42e2022e93677da8a0f9','b025b4651e3d8cc2b85a1b79509898e13b711291','trec','classify-default-default','user2','host1','2026-12-25T10:18:10.452383','failed',1.79819389046354103081e+09,'/runs/2',NULL,NULL,'reporting-hooks',2,'{}','{"first_epochs":{},"trails":{"Train":[1,2]},"given":{"username":"user2"}}','{}','{"task":"classify","dataset":"trec","lr":0.01}');
CREATE INDEX events_by_phase ON events (experiment, phase, tick_type, seq);
COMMIT;

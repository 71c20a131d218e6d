-- A history of format 1. Never edit it: every later version must open it whole.
BEGIN TRANSACTION;
CREATE TABLE dvkit_accepted (
	suite VARCHAR(255) NOT NULL,
	check_key VARCHAR(32) NOT NULL,
	date DATE NOT NULL,
	accepted_at DATETIME,
	PRIMARY KEY (suite, check_key, date)
);
INSERT INTO "dvkit_accepted" VALUES('shop','8666f7b61837b0d6','2026-03-03','2027-01-02 08:00:32.166266');
CREATE TABLE dvkit_baselines (
	suite VARCHAR(255) NOT NULL,
	check_key VARCHAR(32) NOT NULL,
	memo TEXT,
	PRIMARY KEY (suite, check_key)
);
INSERT INTO "dvkit_baselines" VALUES('shop','3c863cff78cababa','[[[],1.0,1]]');
INSERT INTO "dvkit_baselines" VALUES('shop','8666f7b61837b0d6','{"id":"integer","name":"text"}');
CREATE TABLE dvkit_examined (
	suite VARCHAR(255) NOT NULL,
	check_key VARCHAR(32) NOT NULL,
	window_end DATETIME NOT NULL,
	PRIMARY KEY (suite, check_key, window_end)
);
INSERT INTO "dvkit_examined" VALUES('shop','33db766896771076','2026-03-02 23:00:00.000000');
INSERT INTO "dvkit_examined" VALUES('shop','33db766896771076','2026-03-03 23:00:00.000000');
CREATE TABLE dvkit_format (
	version INTEGER NOT NULL
);
INSERT INTO "dvkit_format" VALUES(1);
CREATE TABLE dvkit_memos (
	suite VARCHAR(255) NOT NULL,
	check_key VARCHAR(32) NOT NULL,
	date DATE NOT NULL,
	memo TEXT,
	PRIMARY KEY (suite, check_key, date)
);
INSERT INTO "dvkit_memos" VALUES('shop','8666f7b61837b0d6','2026-03-02','{"id":"integer"}');
INSERT INTO "dvkit_memos" VALUES('shop','3c863cff78cababa','2026-03-02','[[[],1.0,1]]');
INSERT INTO "dvkit_memos" VALUES('shop','8666f7b61837b0d6','2026-03-03','{"id":"integer","name":"text"}');
INSERT INTO "dvkit_memos" VALUES('shop','3c863cff78cababa','2026-03-03','[[[],1.0,1]]');
CREATE TABLE dvkit_notes (
	suite VARCHAR(255) NOT NULL,
	name VARCHAR(32) NOT NULL,
	note TEXT,
	PRIMARY KEY (suite, name)
);
INSERT INTO "dvkit_notes" VALUES('shop','told','{"Agrees":"fail"}');
CREATE TABLE dvkit_results (
	suite VARCHAR(255) NOT NULL,
	date DATE NOT NULL,
	slot VARCHAR(32) NOT NULL,
	check_key VARCHAR(32) NOT NULL,
	run INTEGER,
	name TEXT,
	kind TEXT,
	table_name TEXT,
	follows TEXT,
	window_start DATETIME,
	window_end DATETIME,
	status VARCHAR(16),
	value TEXT,
	value_type VARCHAR(16),
	message TEXT,
	why TEXT,
	causes TEXT,
	figures TEXT,
	seconds DOUBLE,
	PRIMARY KEY (suite, date, slot, check_key)
);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','8666f7b61837b0d6',2,'Shape','schema','dw.shops',NULL,NULL,NULL,'skip',NULL,NULL,'There is no earlier schema of dw.shops yet; a recorded run keeps this one to compare with',NULL,NULL,NULL,1.93499499982863198965e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','3c863cff78cababa',2,'Size','trend','dw.shops',NULL,NULL,NULL,'skip','1','integer','The number of rows in dw.shops has too little past to judge by: 0 of the 21 days that are needed. Without a time, it gathers as runs are recorded',NULL,NULL,NULL,5.80498499948589596897e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','3d63f9b0494470cf',2,'sales.id is filled','not_null','sales',NULL,'2026-03-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','0','integer','sales has no row without id, among 1',NULL,NULL,'{"rows":1}',2.32011400066767237149e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','edaadfd40eee96ea',2,'sales.amount is filled','not_null','sales',NULL,'2026-03-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','0','integer','sales has no row without amount, among 1',NULL,NULL,'{"rows":1}',1.11060100016402429901e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','edaadfd40eee96ea-1',2,'sales.amount is filled','not_null','sales',NULL,'2026-03-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','0','integer','sales has no row without amount, among 1',NULL,NULL,'{"rows":1}',1.11060100016402429901e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','da79510fbfaa72d4',2,'Revenue','metric','sales',NULL,'2026-03-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','20.20','decimal','sum(gross) of sales is 20.20',NULL,NULL,NULL,1.11060100016402429901e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','2026-03-02T23:00:00','33db766896771076',2,'sales.id is at least 1','range','sales',NULL,'1900-01-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','0','integer','sales has no row whose id is not at least 1, among 1',NULL,NULL,'{"rows":1}',1.89526533358730375766e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-02','-','1c01340f64e0a4ab',2,'Agrees','reconcile','sales',NULL,'2026-03-01 23:00:00.000000','2026-03-02 23:00:00.000000','pass','0','integer','sales agrees with sales on 10.10 revenue',NULL,NULL,'{"totals":{"revenue":{"source":{"$decimal":"10.10"},"target":{"$decimal":"10.10"},"rejects":0,"gap":{"$decimal":"0.00"}}},"groups":1}',3.04273000119792413897e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','3c863cff78cababa',3,'Size','trend','dw.shops',NULL,NULL,NULL,'skip','1','integer','The number of rows in dw.shops has too little past to judge by: 1 of the 21 days that are needed. Without a time, it gathers as runs are recorded',NULL,NULL,NULL,3.05021099757141200825e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','3d63f9b0494470cf',3,'sales.id is filled','not_null','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','pass','0','integer','sales has no row without id, among 3',NULL,NULL,'{"rows":3}',1.84642800013534724712e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','edaadfd40eee96ea-1',3,'sales.amount is filled','not_null','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','pass','1','integer','sales has 1 row (33%) without amount, which is within the tolerance',NULL,NULL,'{"rows":3}',1.60214300012739840894e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','da79510fbfaa72d4',3,'Revenue','metric','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','pass','14.50','decimal','sum(gross) of sales is 14.50',NULL,NULL,NULL,8.23512999886588659137e-04);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','2026-03-03T23:00:00','33db766896771076',3,'sales.id is at least 1','range','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','pass','0','integer','sales has no row whose id is not at least 1, among 3',NULL,NULL,'{"rows":3}',1.59204000010504387319e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','edaadfd40eee96ea',3,'sales.amount is filled','not_null','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','fail','1','integer','sales has 1 row (33%) without amount','No cause was sought, since no column divides the rows into segments. It is new: the day before did not have it.',NULL,'{"rows":3}',4.57500933483364225634e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','8666f7b61837b0d6',3,'Shape','schema','dw.shops',NULL,NULL,NULL,'fail','1','integer','The schema of dw.shops has changed: name is new',NULL,NULL,NULL,1.01673699919047066941e-03);
INSERT INTO "dvkit_results" VALUES('shop','2026-03-03','-','1c01340f64e0a4ab',3,'Agrees','reconcile','sales',NULL,'2026-03-02 23:00:00.000000','2026-03-03 23:00:00.000000','fail','1','integer','sales is short of sales by 7 revenue (97%)','No cause was sought, since no column that all sides share divides the rows into segments. It is new: the day before did not have it.',NULL,'{"totals":{"revenue":{"source":{"$decimal":"7.25"},"target":{"$decimal":"0.25"},"rejects":0,"gap":{"$decimal":"7.00"}}},"groups":1}',1.17563063325481706455e-02);
CREATE TABLE dvkit_runs (
	suite VARCHAR(255) NOT NULL,
	number INTEGER NOT NULL,
	date DATE,
	started DATETIME,
	seconds DOUBLE,
	status VARCHAR(16),
	verdict TEXT,
	counts TEXT,
	whole BOOLEAN,
	file TEXT,
	PRIMARY KEY (suite, number)
);
INSERT INTO "dvkit_runs" VALUES('shop',1,'2026-03-01','2027-01-02 08:00:32.003407',0.0,'error','The kernel died.','{}',1,'dvkit.yml');
INSERT INTO "dvkit_runs" VALUES('shop',2,'2026-03-02','2027-01-02 08:00:32.014199',1.09618479999880946706e-01,'pass','The numbers for 2026-03-02 can be trusted as far as they were checked: of 8 checks, 2 could not judge.','{"pass":6,"skip":2}',1,'dvkit.yml');
INSERT INTO "dvkit_runs" VALUES('shop',3,'2026-03-03','2027-01-02 08:00:32.132928',2.31566200000088429078e-02,'fail','The numbers for 2026-03-03 cannot be trusted yet: of 8 checks, 3 failed and 1 could not judge.','{"pass":4,"fail":3,"skip":1}',1,'dvkit.yml');
CREATE INDEX dvkit_results_by_check ON dvkit_results (check_key, suite, date, slot, status);
COMMIT;

-- `make demo`: poisons a small citation graph, retrains, audits, and writes a report to :report.
\set ON_ERROR_STOP on
\pset footer off
SET client_min_messages = warning;
CREATE EXTENSION gpoison;

-- Tables as an application would have them.
\o /dev/null
SELECT gpoison.generate_graph('generated', nodes => 1000, sparse => true, features => 500);
CREATE TABLE paper AS
SELECT id, 'Paper ' || id AS title,
       ('{theory,systems,vision,language,security}'::text[])[ltrim(label, 'c')::integer] AS topic,
       array_to_tsvector(array_agg('word' || feature)) AS words
FROM generated_nodes JOIN generated_features ON node = id GROUP BY id, label;
CREATE TABLE citation AS SELECT source AS citing, target AS cited FROM generated_edges;

SELECT gpoison.create_graph('papers', nodes => 'paper', label => 'topic', features => 'words',
                            edges => 'citation', source => 'citing', target => 'cited');
\o

\echo '1,000 papers, 2,500 citations and 5 topics. Poisoning them in four ways...\n'
\o /dev/null
SELECT FROM gpoison.mg_poison_labels('papers', rate => 0.2, save_as => '20% of labels, by mg');
SELECT FROM gpoison.poison_labels('papers', rate => 0.2, save_as => '20% of labels, by search');
SELECT FROM gpoison.bbga_attack('papers', rate => 0.1, flips_per_step => 5,
                                save_as => '10% of edges, by bbga');
SELECT FROM gpoison.poison_edges('papers', rate => 0.1, save_as => '10% of edges, by implicit');
\o

\pset title 'Test accuracy of a GCN, mean of five seeds'
SELECT changes, round(100 * avg(test_accuracy)::numeric, 1) || '%' AS accuracy
FROM (SELECT 'none' UNION ALL SELECT run FROM gpoison.runs) AS attacks (changes),
     gpoison.train_gcn('papers', changes => changes, seeds => '{1,2,3,4,5}', save => false)
GROUP BY changes ORDER BY avg(test_accuracy) DESC;

\pset title 'The labels that an audit doubts most after the attack by search'
SELECT p.title, a.given_label, a.suggested_label, p.topic AS was, a.reason
FROM gpoison.audit_labels('papers', changes => '20% of labels, by search') a
     JOIN paper p ON p.id = a.node::integer
ORDER BY a.error_probability DESC LIMIT 5;

SELECT FROM gpoison.sweep('papers', label_attacks => '{random,mg,search}',
                          edge_attacks => '{random,dice,implicit}', models => '{gcn,sgc,robust}',
                          rates => '{0.05,0.1,0.2}', seeds => '{1,2,3}', save_as => 'demo') \g /dev/null
SELECT gpoison.report('demo') \g (format=unaligned tuples_only) :report
\echo 'A report on six attacks against three models:' :report
